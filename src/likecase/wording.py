"""Phrases that many messages share."""


def counted(count: int, noun: str) -> str:
    """Return a number with its noun: "1 image", "1,200 images", "3 series"."""
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def needs_extra(purpose: str, extra: str) -> str:
    """Say that something needs an optional extra, and how to install it."""
    return (
        f'{purpose} needs an extra: pip install ".[{extra}]" in a clone; or put [{extra}] after '
        f'the name of the wheel, or "likecase[{extra}] @" before the git URL'
    )
