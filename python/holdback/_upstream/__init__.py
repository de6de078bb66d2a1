"""The proxy's HTTP client."""
