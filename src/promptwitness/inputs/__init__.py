"""Reading users' files: prompts, tables and target files."""
