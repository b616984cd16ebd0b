"""What a worker does with an upload. It is apart, so that workers load no web framework."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from likecase.errors import ReadError
from likecase.io.masks import open_masks
from likecase.io.reader import read
from likecase.web.limits import MAX_DECODED_BYTES


def decode_upload(path: Path) -> bytes:
    """Return, pickled, the images of a file or the masks of one called "mask"."""
    with _memory_limit(3 * MAX_DECODED_BYTES):
        masks = open_masks(path) if path.name == "mask" else None
        content = masks or [replace(image, path=None) for image in read(path)]
        pickled = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
    if len(pickled) > MAX_DECODED_BYTES:
        size = MAX_DECODED_BYTES // 2**30
        raise ReadError(path, f"its pixels are past the limit of {size} GiB for an upload")
    return pickled


@contextmanager
def _memory_limit(size: int) -> Iterator[None]:
    if sys.platform != "linux":
        yield
        return
    import resource

    usual = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (size if soft < 0 else min(size, soft), hard))
    try:
        yield
    except MemoryError:
        raise ReadError("the upload", "it takes too much memory to decode") from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)
