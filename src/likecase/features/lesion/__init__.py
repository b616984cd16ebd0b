"""Describe an outlined lesion, and find its like where nobody outlined."""
