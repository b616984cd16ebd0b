"""Searching: one module a method, then filter and group."""
