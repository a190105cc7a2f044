"""Hugging Face chat models run in this process."""
