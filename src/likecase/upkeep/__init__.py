"""Work on an archive as a whole: check, relocate, remove, export and re-encode."""
