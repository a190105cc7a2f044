"""The public functions: read inputs, run an audit, report."""
