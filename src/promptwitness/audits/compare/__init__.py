"""`compare`: the test of `verify`, on two tables of replies."""
