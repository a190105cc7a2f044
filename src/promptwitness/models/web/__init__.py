"""Models reached over HTTP."""
