"""Read a picture as a mask, with its palette and its transparency."""

import numpy as np
import PIL.Image

from likecase.arrays import Pixels
from likecase.io.entry import Entry
from likecase.io.masks.labels import commonest_at_border, is_crisp
from likecase.io.masks.saved import KEYWORD
from likecase.io.picture import open_pages, page_pixels


def drawn_pages(entry: Entry) -> tuple[list[Pixels], str]:
    """Return each page's labels, grey levels or colours, and the note of an exported region."""
    pages = open_pages(entry.read())
    if len(pages) > 1:
        return [_in_colour(page) for page in pages], ""
    return [_drawn(pages[0])], str(pages[0].info.get(KEYWORD, ""))


def _drawn(page: PIL.Image.Image) -> Pixels:
    if page.mode == "P":
        # An optimiser reorders a palette, and then its indexes are not labels.
        indexes = np.asarray(page)
        if commonest_at_border(indexes) == 0 and is_crisp(indexes):
            return indexes
    pixels = page_pixels(page)
    if page.has_transparency_data and not pixels.any():
        alpha = np.asarray(page.convert("RGBA"))[..., 3]
        if not alpha.all():  # Black ink on a transparent layer.
            return alpha
    return pixels


def _in_colour(page: PIL.Image.Image) -> Pixels:
    """Return a page as RGB, since an animation's pages differ in mode and in palette."""
    return page_pixels(page.convert("RGBA"))
