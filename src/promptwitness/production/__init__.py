"""What runs inside a user's own app."""
