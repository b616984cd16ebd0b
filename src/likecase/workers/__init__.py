"""Decode in isolated processes and encode on every core, here or on a Ray cluster."""
