"""`approve`: saving an app's replies for later drift checks."""
