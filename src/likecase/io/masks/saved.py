"""Write one region as a PNG mask, with its origin and key in a text chunk, and read that."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, get_args

import numpy as np

from likecase.arrays import Booleans
from likecase.io.masks.maps import PixelMask
from likecase.records import Origin

KEYWORD = "likecase region"
"""Of the PNG's text chunk."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedRegion(PixelMask):
    """A mask that `write_region` wrote."""

    origin: Origin
    key: str
    edited: bool


def write_region(
    file: IO[bytes], mask: Booleans, *, origin: Origin, key: str, edited: bool
) -> None:
    from PIL import Image, PngImagePlugin

    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(KEYWORD, json.dumps({"origin": origin, "key": key, "edited": edited}))
    Image.fromarray(mask * np.uint8(255)).save(file, "PNG", pnginfo=chunks)


def read_note(text: str) -> dict[str, Any] | None:
    """Return the rest of a `SavedRegion`; None for any other picture."""
    with suppress(ValueError):
        match json.loads(text):
            case {"origin": origin, "key": str(key), "edited": bool(edited)}:
                if origin in get_args(Origin):
                    return {"origin": origin, "key": key, "edited": edited}
    return None
