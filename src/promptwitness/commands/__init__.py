"""The commands that are not audits."""
