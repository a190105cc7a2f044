"""Pure statistics on arrays: no text and no I/O."""
