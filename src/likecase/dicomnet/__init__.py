"""Receive DICOM objects by C-STORE. The client side is in `io/remote`."""
