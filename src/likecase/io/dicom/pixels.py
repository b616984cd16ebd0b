"""From a DICOM object's pixel data to modality values."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import get_expected_length

from likecase.arrays import Pixels, rescale
from likecase.io.dicom.dataset import PIXEL_KEYWORDS, FrameTags, frame_count, number, values
from likecase.io.mapping import release

StoredFrames = Callable[[int], Pixels]


def stored_frames(dataset: Dataset) -> StoredFrames:
    """Check that all frames are there, and return a function from index to stored values."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes:
        data = next(dataset[keyword].value for keyword in PIXEL_KEYWORDS if keyword in dataset)
        if len(data or b"") < get_expected_length(dataset):
            raise ValueError("the pixel data is cut short")
        if dataset.BitsAllocated == 1:
            return partial(_bit_frame, data, (dataset.Rows, dataset.Columns))
        decoder = get_decoder(syntax)
        return lambda index: decoder.as_array(dataset, index=index)[0]

    from likecase.io.dicom import codecs  # Slow to load, and most files never need it.

    if syntax not in codecs.DECODERS:
        raise ValueError(f"its transfer syntax is not supported: {syntax.name}")
    count = frame_count(dataset)

    @cache
    def streams() -> list[bytes]:
        found = list(generate_frames(dataset.PixelData, number_of_frames=count))
        if len(found) < count:
            raise ValueError(f"the pixel data is cut short: {len(found)} of {count} frames")
        return found

    def stored(index: int) -> Pixels:
        samples, is_rgb = codecs.decode(streams()[index], dataset)
        if dataset.PhotometricInterpretation.startswith("YBR_FULL") and not is_rgb:
            return convert_color_space(samples, "YBR_FULL", "RGB")
        return samples

    return stored


def _bit_frame(data: bytes, shape: tuple[int, int], index: int) -> Pixels:
    """Unpack one frame of single bits. Such frames have no padding (PS3.5 8.1.1)."""
    count = shape[0] * shape[1]
    start, skip = divmod(index * count, 8)
    packed = np.frombuffer(data[start : start + (skip + count + 7) // 8], np.uint8)
    return np.unpackbits(packed, bitorder="little")[skip : skip + count].reshape(shape)


def modality_values(tags: FrameTags, stored_frame: StoredFrames) -> Pixels:
    """Decode one frame, and apply its palette, modality LUT or rescale."""
    stored = stored_frame(tags.index)
    release()
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    if stored.ndim == 3:
        return stored[..., :3]
    if tags.dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, tags.dataset)[..., :3]
    return transform(tags, stored)


def transform(tags: FrameTags, stored: Pixels) -> Pixels:
    """Apply the frame's modality LUT or rescale (PS3.3 C.11.1, C.7.6.16.2.9)."""
    for lut in values(tags.dataset, "ModalityLUTSequence"):
        entries, first, bits = lut.LUTDescriptor
        table = lut.LUTData
        if isinstance(table, bytes):
            order = ">" if tags.dataset.original_encoding[1] is False else "<"
            packed = bits <= 8 and len(table) < 2 * (entries or 2**16)
            table = np.frombuffer(table, "u1" if packed else f"{order}u2")
        if tags.dataset.PixelRepresentation and first >= 2**15:
            first -= 2**16
        indexes: Pixels = stored.astype(np.int64) - first
        return np.asarray(table, np.uint16).take(indexes, mode="clip")
    item = tags.group("PixelValueTransformationSequence")
    slope, intercept = number(item, "RescaleSlope"), number(item, "RescaleIntercept")
    for keyword, value in (("RescaleSlope", slope), ("RescaleIntercept", intercept)):
        if value is None and keyword in item and item.get_item(keyword).value:
            raise ValueError(f"its {keyword} is not a number")
    return rescale(stored, slope or 1.0, intercept or 0.0)
