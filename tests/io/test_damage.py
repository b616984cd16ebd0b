"""Set LIKECASE_FUZZ_CASES for a longer run."""

import os
import random
from contextlib import suppress

import numpy as np
import openpyxl
import pytest

import likecase
from likecase.errors import MaskError, NotAnImageError, ReadError
from likecase.io.masks import open_masks
from likecase.io.table import read_table
from tests.io import files
from tests.io.files import save

CASES = int(os.environ.get("LIKECASE_FUZZ_CASES", "600"))
SAMPLES = files.samples()


def mutated(content, generator):
    """Cut, overwrite, insert or delete, more often in the header than after it."""
    data = bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 8])):
        at = generator.randrange(min(len(data), generator.choice([64, 400, 1200, len(data)])) or 1)
        size = generator.choice([1, 1, 2, 4])
        piece = generator.choice([generator.randbytes(size), bytes(size), b"\xff" * size, b"9"])
        end = generator.choices([at + len(piece), at, at + 16, len(data)], [12, 1, 1, 1])[0]
        data[at:end] = piece
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_half_copied_file_is_refused_or_whole(tmp_path, name):
    content = SAMPLES[name]
    whole = [image.pixels for image in likecase.read(save(tmp_path / name, content))]
    for length in [*np.linspace(0, len(content), 12, endpoint=False, dtype=int), -9, -3, -1]:
        with suppress(ReadError):
            images = likecase.read(save(tmp_path / name, content[:length]))
            assert np.array_equal([image.pixels for image in images], whole), length
    with pytest.raises(ReadError) as caught:
        likecase.read(save(tmp_path / name, content[: len(content) // 2]))
    assert not isinstance(caught.value, NotAnImageError)


def test_a_jpeg_that_ends_in_reserved_space_is_refused(tmp_path):
    content = SAMPLES["grey.jpeg"]
    with pytest.raises(ReadError, match="cut short"):
        likecase.read(save(tmp_path / "a.jpg", content[:-100] + bytes(100)))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mutated_file_gives_images_or_a_read_error(tmp_path, name):
    generator = random.Random(name)
    for _ in range(-(-CASES // len(SAMPLES))):
        with suppress(ReadError):
            for image in likecase.read(save(tmp_path / name, mutated(SAMPLES[name], generator))):
                assert image.pixels.size
                assert image.pixels.dtype.kind in "iuf"
                assert image.pixels.shape[2:] in ((), (3,))
                assert image.pixels.shape[:2] == (image.fields["rows"], image.fields["columns"])
                assert image.affine is None or np.isfinite(image.affine).all()


def test_a_mutated_mask_gives_outlines_or_an_error(tmp_path):
    sources, labels = [files.ct_slice(index) for index in range(5)], files.label_volume()
    targets = files.placements(files.save_series(tmp_path / "scan", sources))
    contours = [files.contour(index, files.rectangle(2, 3, 9, 9)) for index in range(3)]
    masks = [
        files.dicom_bytes(
            files.segmentation(sources, labels, content_date="20200102", content_time="1200")
        ),
        files.dicom_bytes(files.structure_set({"liver": contours})),
        files.nifti_bytes(labels),
        files.picture_bytes(labels[2], "BMP"),
    ]
    generator = random.Random(0)
    for case in range(CASES // 4):
        with suppress(ReadError, MaskError):
            opened = open_masks(save(tmp_path / "mask", mutated(masks[case % 4], generator)))
            for outline in opened.outlines(targets[2]):
                assert outline.mask.shape == targets[2].shape


def test_a_mutated_table_gives_cases_or_a_read_error(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["path", "frame", "size"], ["a.png", 2, 1.5]):
        workbook.active.append(row)
    workbook.save(tmp_path / "cases.xlsx")
    tables = [b'path;frame;size\n"a.png";2;1,5\n', (tmp_path / "cases.xlsx").read_bytes()]
    generator = random.Random(0)
    for case in range(CASES // 10):
        with suppress(ReadError):
            cases = read_table(save(tmp_path / "a.csv", mutated(tables[case % 2], generator)))
            assert all(each.path.is_absolute() for each in cases)
