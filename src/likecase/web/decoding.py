"""The process that reads one upload, so that a crash or a hang costs only that upload."""

import os
import pickle
import sys
from dataclasses import replace

from likecase.errors import ReadError
from likecase.io.reader import read
from likecase.records import Image
from likecase.web.limits import MAX_DECODED_BYTES


def decoded(path: str) -> list[Image] | str:
    """Return a file's images, or why it has none."""
    try:
        images = read(path)
    except ReadError as error:
        return error.reason
    if sum(image.pixels.nbytes for image in images) > MAX_DECODED_BYTES:
        return f"its pixels are past the limit of {MAX_DECODED_BYTES // 2**30} GiB for an upload"
    return [replace(image, path=None) for image in images]


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (3 * MAX_DECODED_BYTES,) * 2)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # Keeps what a codec prints out of the answer.
        pickle.dump(decoded(sys.argv[1]), answer, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    main()
