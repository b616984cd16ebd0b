"""Segment an image, and describe each component's shape (Pilevar 2011)."""
