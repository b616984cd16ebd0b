"""DICOM objects to frames."""

from functools import partial

from likecase.io.dicom import mosaic
from likecase.io.dicom.dataset import FrameTags, check_image, frame_count, open_dataset
from likecase.io.dicom.header import describe_frames
from likecase.io.dicom.pixels import modality_values, stored_frames
from likecase.io.entry import Entry, Frame


def frames(entry: Entry) -> list[Frame]:
    dataset = open_dataset(entry)
    check_image(dataset, entry)
    tags = [FrameTags(dataset, index) for index in range(frame_count(dataset))]
    stored = stored_frames(dataset)
    found = [
        Frame(header, partial(modality_values, frame_tags, stored))
        for frame_tags, header in zip(tags, describe_frames(entry, tags), strict=True)
    ]
    return mosaic.cut(dataset, found[0]) if mosaic.is_mosaic(dataset) else found
