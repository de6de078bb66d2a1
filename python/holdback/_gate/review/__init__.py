"""Who must approve a unit before it is committed: scanners and the authorizer."""
