"""Receive DICOM objects by C-STORE, and pull them by C-FIND with C-MOVE or C-GET."""
