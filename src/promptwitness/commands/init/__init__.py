"""`init`: from what a user has in hand to a config that is known to work."""
