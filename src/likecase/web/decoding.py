"""The process that reads one upload, so that a crash or a hang costs only that upload."""

import os
import pickle
import sys
from dataclasses import replace
from pathlib import Path

from likecase.errors import MaskError, ReadError
from likecase.io.masks import MaskFile, open_masks
from likecase.io.reader import read
from likecase.records import Image
from likecase.web.limits import MAX_DECODED_BYTES


def decoded(path: Path) -> list[Image] | MaskFile | str:
    """Return the images of a file, or the masks of one that is called "mask"; or why not."""
    try:
        if path.name == "mask":
            return open_masks(path)
        return [replace(image, path=None) for image in read(path)]
    except ReadError as error:
        return error.reason
    except MaskError as error:
        return str(error)


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (3 * MAX_DECODED_BYTES,) * 2)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # Keeps what a codec prints out of the answer.
        content = pickle.dumps(decoded(Path(sys.argv[1])), pickle.HIGHEST_PROTOCOL)
        refusal = f"its pixels are past the limit of {MAX_DECODED_BYTES // 2**30} GiB for an upload"
        answer.write(content if len(content) <= MAX_DECODED_BYTES else pickle.dumps(refusal))


if __name__ == "__main__":
    main()
