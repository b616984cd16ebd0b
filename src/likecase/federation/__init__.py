"""Search several archives as one: folders, other servers, and shards on a Ray cluster."""

TIMEOUT = 30.0
"""Seconds that a member has for each answer, by default."""
