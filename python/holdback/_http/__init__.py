"""What the integrations share. `exchange` runs one request; the public modules only adapt I/O."""
