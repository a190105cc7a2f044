"""`mark`: adding keyed rules to a prompt, so that a copy can be proved later."""
