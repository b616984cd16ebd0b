"""Read DICOM objects as frames."""

import re
from dataclasses import replace
from functools import partial

from likecase.io.dicom import mosaic
from likecase.io.dicom.dataset import FrameTags, check_image, frame_count, open_dataset, text
from likecase.io.dicom.header import describe_frames
from likecase.io.dicom.pixels import modality_values, stored_frames
from likecase.io.entry import Entry, Frame
from likecase.io.mask_detection import are_drawings

MASK_WORDS = re.compile(r"mask|segment|label.?map|(?<![a-z])(roi|seg|labels?)(?![a-z])", re.I)


def frames(entry: Entry) -> list[Frame]:
    """Return an object's frames. Their pixels are decoded on demand."""
    dataset = open_dataset(entry)
    check_image(dataset, entry)
    tags = [FrameTags(dataset, index) for index in range(frame_count(dataset))]
    stored = stored_frames(dataset)
    found = [
        Frame(header, partial(modality_values, frame_tags, stored))
        for frame_tags, header in zip(tags, describe_frames(entry, tags), strict=True)
    ]
    # The words alone prove nothing: the first run of a subtraction angiogram is a "mask" too.
    described = " ".join(text(dataset, keyword) for keyword in ("SeriesDescription", "ImageType"))
    called_mask = found[0].header.role == "scan" and MASK_WORDS.search(described)
    if called_mask and are_drawings((frame.load() for frame in found), if_empty=True):
        return [Frame(replace(frame.header, role="mask"), frame.load) for frame in found]
    return mosaic.cut(dataset, found[0]) if mosaic.is_mosaic(dataset) else found
