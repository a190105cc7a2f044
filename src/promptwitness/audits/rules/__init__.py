"""A prompt's rules, and the questions that reach them. `verify`, `approve` and `monitor` build on this."""
