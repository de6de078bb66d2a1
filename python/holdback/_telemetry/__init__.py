"""What the logging filter and the span exporter share: a policy applied to Python's values."""
