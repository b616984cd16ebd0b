"""Where an original lives: a path on this machine, or a URL as text."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from typing import TypeGuard

SERVER = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*", re.IGNORECASE)
CATALOG_NAME = "likecase.sqlite"
"""The file that makes a folder an archive."""
INBOX_NAME = "received"
"""The folder in an archive for the objects that came over the DICOM network."""
TRIAL_PREFIX = "trial-"
"""Begins the name of a passing copy, inside an archive's folder."""


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and SERVER.match(source) is not None


def server_of(location: Path | str) -> str:
    """Return a URL up to its path, such as s3://bucket; "" for a path."""
    found = SERVER.match(location) if isinstance(location, str) else None
    return found[0] if found else ""


def is_loopback(host: str) -> bool:
    """Tell whether only this machine can reach a host."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parent_of(location: Path | str) -> Path | str:
    return location.parent if isinstance(location, Path) else location.rpartition("/")[0]


def inside(location: Path | str, name: str) -> Path | str:
    """Return the location of a file in a folder, or of a member of a zip."""
    if not name:
        return location
    return location / name.lstrip("/") if isinstance(location, Path) else f"{location}/{name}"


def stamp_of(path: Path | str) -> tuple[str, int]:
    """Return a text that changes when a local file does, and its size; "" if it cannot be seen."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return "", 0
    return f"{status.st_size}:{status.st_mtime_ns}", status.st_size


def is_gone(location: Path | str) -> bool:
    """Tell whether a local file is certainly not there. One that is out of reach is not gone."""
    try:
        return isinstance(location, Path) and not os.stat(location)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
