"""Exports of tracing tools. Each format gives spans, and `replies` makes one reply of each model call."""
