"""Document stores that `rag` can plant records in."""
