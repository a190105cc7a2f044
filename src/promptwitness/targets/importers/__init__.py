"""Other tools' configs, converted to target files."""
