"""Hold content that is too large for memory in a mapped file."""

import mmap
import sys
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import IO
from weakref import WeakSet

LARGE = 2**27
CHUNK = 2**24

Content = bytes | mmap.mmap

_maps: WeakSet[mmap.mmap] = WeakSet()
_lock = Lock()


def mapped(file: IO[bytes]) -> mmap.mmap:
    """Map a file into memory, read-only. The map outlives the open file."""
    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with _lock:
        _maps.add(content)
    return content


def gathered(chunks: Iterable[bytes]) -> Content:
    """Join chunks; past `LARGE`, in a temporary file that has no name and ends with the process."""
    with SpooledTemporaryFile(LARGE) as file:
        for chunk in chunks:
            file.write(chunk)
        size = file.tell()
        file.seek(0)
        return mapped(file) if size > LARGE else file.read()


def chunks_of(data: memoryview, size: int = CHUNK) -> Iterator[memoryview]:
    """Yield data in chunks, and release each one's mapped pages after it is used."""
    for start in range(0, len(data), size):
        yield data[start : start + size]
        release()


def release() -> None:
    """Hand back the pages that have been read, which would otherwise stay resident."""
    if _maps and sys.platform != "win32":
        with _lock:
            for content in _maps:
                content.madvise(mmap.MADV_DONTNEED)
