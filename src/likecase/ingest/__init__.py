"""Adding: list, read, describe, commit."""
