"""Resolve a query, rank the archive by a method, and filter and group the hits."""
