"""PNG, JPEG and the other everyday picture formats."""

from io import BytesIO

import numpy as np
import PIL.Image
from PIL import ImageOps, ImageSequence

from likecase.arrays import Pixels
from likecase.io.entry import Entry, Frame, opaque_key
from likecase.io.limits import check_size
from likecase.io.mask_detection import are_drawings
from likecase.records import Header

FORMATS = ["PNG", "JPEG", "GIF", "BMP", "WEBP", "JPEG2000"]
PNG_DEPTH = 24
"""Where a PNG's first chunk has its bit depth, and then its colour type."""
JPEG_END = b"\xff\xd9"


def frames(entry: Entry) -> list[Frame]:
    """Return a frame for each page."""
    content = entry.read()
    pages = open_pages(content)
    # Dots an inch say how to print. Only their ratio says something of the pixels.
    info = pages[0].info
    across, down = info.get("aspect") or info.get("jfif_density") or info.get("dpi") or (1, 1)
    deep_colour = content.startswith(b"\x89PNG") and content[PNG_DEPTH:][:2] in (
        b"\x10\2",
        b"\x10\4",
        b"\x10\6",
    )
    pixels = [_deep_colour(content)] if deep_colour else [page_pixels(page) for page in pages]
    return picture_frames(entry, pixels, aspect=aspect_of(across, down))


def aspect_of(across: float, down: float) -> float:
    """Return a pixel's height over its width, given the pixels in a unit of length each way."""
    return float(across / down) if across > 0 and down > 0 and 0.05 < across / down < 20 else 1.0


def _deep_colour(content: bytes) -> Pixels:
    """Decode a 16-bit PNG with several channels, of which Pillow would keep the high bytes."""
    from imagecodecs import png_decode

    channels = np.asarray(png_decode(content))
    if channels.shape[2] in (2, 4):
        channels = (channels[..., :-1] * (channels[..., -1:] / 65535)).round().astype(np.uint16)
    return channels[..., 0] if channels.shape[2] == 1 else channels


def open_pages(content: bytes) -> list[PIL.Image.Image]:
    """Decode a picture's pages, each turned as its EXIF tag says."""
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
    pages: list[PIL.Image.Image] = [picture] if count == 1 else ImageSequence.all_frames(picture)
    for page in pages:
        ImageOps.exif_transpose(page, in_place=True)
    return pages


def picture_frames(
    entry: Entry,
    pages: list[Pixels],
    *,
    inverted: bool = False,
    aspect: float = 1.0,
    spacing: tuple[float, float] | None = None,
) -> list[Frame]:
    """Return frames for pictures without geometry; those of one size form a series."""
    labels = are_drawings(pages)
    return [
        Frame(
            Header(
                fields={"rows": page.shape[0], "columns": page.shape[1]},
                series=opaque_key(entry.location, page.shape),
                instance=index,
                role="mask" if labels else "scan",
                inverted=inverted,
                aspect=aspect,
                spacing=spacing,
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
