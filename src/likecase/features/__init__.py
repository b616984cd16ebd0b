"""Pixels to numbers. Nothing here touches an archive."""
