"""`judge`: looking for leaks in replies that you already have."""
