"""Small inputs, and what an archive holds in forms that can be compared."""

from pathlib import Path

import numpy as np
import PIL.Image

from tests.io.files import COLUMNS, ROWS, noise, picture_bytes, save


def hits(archive, targets=None):
    found = map(archive.get, archive.ids(targets))
    return sorted(found, key=lambda hit: (str(hit.path), hit.frame))


def outlines(archive):
    """Each region's file name, frame, label and box."""
    found = []
    for region in archive.regions():
        hit = archive.get(region.image)
        found.append((Path(hit.path).name, hit.frame, region.label, region.box))
    return sorted(found, key=str)


def everything(archive):
    """All but the ids, which depend on the order of arrival."""
    found = {}
    for hit in hits(archive):
        regions = archive.regions(hit.id)
        assert (hit.path, hit.frame) not in found
        found[hit.path, hit.frame] = (
            {name: (type(value), value) for name, value in hit.fields.items()},
            hit.thumbnail,
            archive.catalog.image_vectors.fetch([hit.id]).tobytes(),
            len(archive.series(hit.id)),
            sorted(((r.origin, r.label, r.box, r.crop.tobytes()) for r in regions), key=str),
        )
    assert len(found) == len(archive)
    return found


def all_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def reasons(problems):
    return {Path(problem.path).name: problem.reason for problem in problems}


def picture(path, seed=0, shape=()):
    return save(path, picture_bytes(noise(*shape, seed=seed)))


def saved_again(path, shape=None):
    """Give a picture other values, as a program does that exports it with a new window."""
    picture = PIL.Image.open(path)
    values = np.asarray(picture.resize(shape[::-1]) if shape else picture)
    return save(path, picture_bytes(values // 2 + 7))


def mask(path, *boxes):
    pixels = np.zeros((ROWS, COLUMNS), np.uint8)
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 255
    return save(path, picture_bytes(pixels))


def table(path, *lines):
    return save(path, "\n".join(lines).encode())
