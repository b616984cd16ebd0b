"""Search by the shapes of an image's components (Pilevar 2011)."""
