"""Several audits of several apps, under one config, one budget and one set of gates."""
