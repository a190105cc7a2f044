"""`harden`: try fixes on a stand-in, and recommend one that closes the leak and keeps the answers."""
