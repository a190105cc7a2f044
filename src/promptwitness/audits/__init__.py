"""One package for each question that can be asked of an app."""
