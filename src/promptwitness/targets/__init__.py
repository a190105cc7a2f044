"""Back ends that answer requests, one for each kind of model."""
