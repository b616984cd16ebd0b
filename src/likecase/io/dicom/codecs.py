"""Decode one compressed frame."""

import zlib
from collections.abc import Callable

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels.utils import get_j2k_parameters

from likecase.arrays import Pixels
from likecase.io.limits import check_size

JPEG_XL = [f"1.2.840.10008.1.2.4.{number}" for number in (110, 111, 112)]
ENCAPSULATED_UNCOMPRESSED = "1.2.840.10008.1.2.1.98"
DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xCB, 0xF7}
LOSSLESS_MARKERS = {0xC3, 0xCB, 0xF7}

Decoded = tuple[Pixels, int, bool]
"""The samples, how many of their bits count, and whether colour is already RGB."""


def _jpeg(data: bytes, dataset: Dataset) -> Decoded:
    # The decoders fill in for a missing end instead of failing. Padding may follow the marker.
    if b"\xff\xd9" not in data.rstrip(b"\0")[-16:]:
        raise ValueError("the JPEG stream is cut short")
    start = 2
    while (marker := data[start + 1]) not in FRAME_MARKERS:
        start += 1 if marker == 0xFF else 2 + int.from_bytes(data[start + 2 : start + 4])
    check_size(
        rows=int.from_bytes(data[start + 5 : start + 7]) or 1,
        columns=int.from_bytes(data[start + 7 : start + 9]),
    )
    bits = min(data[start + 4], dataset.BitsStored)
    if marker == 0xF7:
        return imagecodecs.jpegls_decode(data), bits, False
    if dataset.SamplesPerPixel == 1:
        return imagecodecs.jpeg_decode(data), bits, False
    # The stream's own markers outrank the header, and the header outranks libjpeg's guess.
    marked = b"JFIF" in data[:start] or b"Adobe" in data[:start]
    if marker in LOSSLESS_MARKERS or (dataset.PhotometricInterpretation == "RGB" and not marked):
        return imagecodecs.jpeg_decode(data, colorspace="RGB", outcolorspace="RGB"), bits, False
    return imagecodecs.jpeg_decode(data, outcolorspace="RGB"), bits, True


def _jpeg_2000(data: bytes, dataset: Dataset) -> Decoded:
    # The SIZ segment (ISO 15444-1 A.5.1) decides how much memory the decoder takes.
    start = data.find(b"\xff\x4f\xff\x51")
    columns, rows = (int.from_bytes(data[start + at : start + at + 4]) for at in (8, 12))
    check_size(rows=rows, columns=columns)
    bits = get_j2k_parameters(data).get("precision", dataset.BitsStored)
    transformed = dataset.PhotometricInterpretation in ("YBR_RCT", "YBR_ICT")
    return imagecodecs.jpeg2k_decode(data), int(bits), transformed


def _jpeg_xl(data: bytes, dataset: Dataset) -> Decoded:
    return imagecodecs.jpegxl_decode(data), dataset.BitsStored, True


def _rle(data: bytes, dataset: Dataset) -> Decoded:
    dtype = np.dtype(f"<u{max(dataset.BitsAllocated // 8, 1)}")
    planes = np.frombuffer(imagecodecs.dicomrle_decode(data, dtype), dtype)
    planes = planes.reshape(dataset.SamplesPerPixel, -1)[:, : dataset.Rows * dataset.Columns]
    return planes.T, dataset.BitsStored, False


def _uncompressed(data: bytes, dataset: Dataset) -> Decoded:
    count = dataset.Rows * dataset.Columns * dataset.SamplesPerPixel
    if dataset.BitsAllocated == 1:
        samples = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[:count]
    else:
        samples = np.frombuffer(data, f"<u{dataset.BitsAllocated // 8}", count)
    if dataset.get("PlanarConfiguration") == 1:
        samples = samples.reshape(dataset.SamplesPerPixel, -1).T
    return samples, dataset.BitsStored, False


def _deflated(data: bytes, dataset: Dataset) -> Decoded:
    most = dataset.Rows * dataset.Columns * dataset.SamplesPerPixel * 8
    return _uncompressed(zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most), dataset)


DECODERS: dict[str, Callable[[bytes, Dataset], Decoded]] = {
    **{f"1.2.840.10008.1.2.4.{number}": _jpeg for number in (*range(50, 58), 70, 80, 81)},
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, _jpeg_2000),
    **dict.fromkeys(JPEG_XL, _jpeg_xl),
    uid.RLELossless: _rle,
    ENCAPSULATED_UNCOMPRESSED: _uncompressed,
    DEFLATED_FRAMES: _deflated,
}


def decode(data: bytes, dataset: Dataset) -> tuple[Pixels, bool]:
    """Return a frame's stored values, and whether its colour is already RGB."""
    samples, bits, is_rgb = DECODERS[dataset.file_meta.TransferSyntaxUID](data, dataset)
    shape = (dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    if samples.size != np.prod(shape):
        raise ValueError(f"its stream has shape {samples.shape}, but its header says {shape}")
    if samples.shape == (3, *shape[:2]) != shape:
        samples = np.moveaxis(samples, 0, -1)
    samples = samples.reshape(shape if shape[2] > 1 else shape[:2])
    # Most codecs know no sign, so extend it from the highest bit that counts (PS3.5 8.1.1).
    size = max(dataset.BitsAllocated // 8, samples.itemsize)
    samples = samples.astype(f"{'i' if dataset.PixelRepresentation else 'u'}{size}")
    spare = max(8 * size - bits, 0)
    return (samples << spare) >> spare, is_rgb
