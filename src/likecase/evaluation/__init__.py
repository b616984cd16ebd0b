"""Metrics, protocols, simulated scans and reports."""
