"""What an attempt leaves behind: its audit record, metrics, evidence and stored result."""
