"""Collecting replies, and keeping them in a run folder."""
