"""`scan`: several audits of several apps, with one set of gates."""
