"""Search by lesion: among outlines, in images that nobody outlined, or both."""
