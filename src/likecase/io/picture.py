"""PNG, JPEG and the other everyday picture formats."""

from io import BytesIO
from itertools import chain

import numpy as np
import PIL.Image
from PIL import ImageOps, ImageSequence

from likecase.arrays import Pixels
from likecase.io.entry import Entry, Frame, opaque_key
from likecase.io.limits import check_size
from likecase.io.values import colours_as_labels, looks_like_labels
from likecase.records import Header

FORMATS = ["PNG", "JPEG", "GIF", "BMP", "WEBP", "JPEG2000"]
MOST_LABELS = 32
JPEG_END = b"\xff\xd9"


def frames(entry: Entry) -> list[Frame]:
    return picture_frames(entry, [page_pixels(page) for page in open_pages(entry)])


def open_pages(entry: Entry) -> list[PIL.Image.Image]:
    """Decode a picture's pages, each turned as its EXIF tag says."""
    content = entry.read()
    try:
        picture = PIL.Image.open(BytesIO(content), formats=FORMATS)
    except PIL.UnidentifiedImageError:
        raise ValueError("the picture's header is damaged") from None
    # A camera's further JPEG frames are previews and depth maps.
    is_jpeg = picture.format in ("JPEG", "MPO")
    count = 1 if is_jpeg else getattr(picture, "n_frames", 1)
    check_size(rows=picture.height, columns=picture.width, frames=count, pixel_bytes=3)
    # Half a copy into reserved space ends in zeros, which decode without complaint.
    if is_jpeg and content.endswith(bytes(64)) and not content.rstrip(b"\0").endswith(JPEG_END):
        raise ValueError("the JPEG stream is cut short")
    pages = [picture] if count == 1 else ImageSequence.Iterator(picture)
    return [ImageOps.exif_transpose(page) for page in pages]


def picture_frames(entry: Entry, pages: list[Pixels], *, inverted: bool = False) -> list[Frame]:
    """Return frames for pictures without geometry; those of one size form a series."""
    labels = _are_labels(pages)
    return [
        Frame(
            Header(
                fields={"rows": page.shape[0], "columns": page.shape[1]},
                series=opaque_key(entry.location, page.shape),
                instance=index,
                role="mask" if labels else "scan",
                inverted=inverted,
            ),
            page.copy,
        )
        for index, page in enumerate(pages)
    ]


def page_pixels(picture: PIL.Image.Image) -> Pixels:
    """Return grey or RGB values, with whatever is transparent shown on black."""
    if picture.mode.startswith("I;16"):
        return np.asarray(picture).astype(np.uint16)
    if picture.mode in ("L", "I", "F", "RGB"):
        return np.asarray(picture)
    if picture.mode == "1":
        return np.asarray(picture.convert("L"))
    flat = PIL.Image.new("RGBA", picture.size, "black")
    flat.alpha_composite(picture.convert("RGBA"))
    return np.asarray(flat.convert("L" if picture.mode == "LA" else "RGB"))


def _are_labels(pages: list[Pixels]) -> bool:
    sample = pages[0][::7, ::7]
    if len(np.unique(colours_as_labels(sample) if sample.ndim == 3 else sample)) > 3 * MOST_LABELS:
        return False
    planes = (colours_as_labels(page) if page.ndim == 3 else page for page in pages)
    filled = (plane for plane in planes if plane.any())
    first = next(filled, None)
    return first is not None and all(
        looks_like_labels(plane, most=MOST_LABELS) for plane in chain([first], filled)
    )
