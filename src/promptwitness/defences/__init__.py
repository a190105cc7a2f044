"""Defences as pure steps: a prompt defence maps a Request to a Request, and a filter a Reply to a Reply."""
