"""Files to images."""
