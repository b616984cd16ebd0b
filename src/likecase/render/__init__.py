"""Hits as JSON, CSV and HTML."""
