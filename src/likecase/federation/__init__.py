"""Search several archives as one."""
