"""`local:` models whose work is spread over a Ray cluster."""
