"""A chat widget in a real browser."""
