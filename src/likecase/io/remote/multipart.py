"""Split a multipart answer (RFC 2046 5.1) as it arrives, and keep each part's bytes as they are."""

from collections.abc import Iterable, Iterator
from email.message import Message

import requests

from likecase.io.limits import check_bytes

CHUNK = 2**18


def parts_of(answer: requests.Response) -> Iterator[bytes]:
    """Yield the body of each part. Some servers send a single instance as the whole body."""
    header = Message()
    header["Content-Type"] = answer.headers.get("Content-Type", "")
    if boundary := header.get_boundary():
        yield from split_parts(answer.iter_content(CHUNK), boundary.encode())
    elif header.get_content_type() in ("application/dicom", "multipart/related"):
        yield answer.content
    else:
        raise ValueError("the answer is not DICOM")


def split_parts(chunks: Iterable[bytes], boundary: bytes) -> Iterator[bytes]:
    """Yield each part once the next boundary has come, so that none is cut short."""
    delimiter, held, searched, is_preamble = b"\r\n--" + boundary, bytearray(b"\r\n"), 0, True
    for chunk in chunks:
        held += chunk
        while (end := held.find(delimiter, searched)) >= 0:
            if not is_preamble:
                yield bytes(held[held.index(b"\r\n\r\n", 0, end) + 4 : end])
            del held[: end + len(delimiter)]
            searched, is_preamble = 0, False
        searched = max(len(held) - len(delimiter), 0)
        check_bytes(len(held))
    if is_preamble or not held.startswith(b"--"):
        raise requests.exceptions.ChunkedEncodingError
