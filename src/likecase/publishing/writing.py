"""Write a teaching set: one page, and a script for each slice, which a browser loads from disk.

A page that is opened from a file may not fetch other files, nor read a picture's pixels back. It
may run scripts, so those carry the values. Nothing is copied from an original but its pixels.
"""

import json
import os
import zlib
from base64 import b64encode
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from likecase.arrays import Floats, Pixels, is_measured
from likecase.errors import QueryError
from likecase.features.display import (
    PERCENTILES,
    fitted,
    hounsfield_zero,
    upright_extent,
    without_false_colour,
)
from likecase.geometry import Turn, cropped
from likecase.io.private import fresh_folder, refuse_if_used, write_private
from likecase.io.walk import absolute
from likecase.publishing.review import (
    HISTORY,
    TeachingCase,
    TeachingSeries,
    TeachingSet,
    blanked,
    review,
)
from likecase.records import Box, Image, Region
from likecase.render.anonymous import NOTE
from likecase.render.plain import outlines
from likecase.render.sheet import as_text, templates
from likecase.store.catalog import Catalog
from likecase.workers.originals import map_originals
from likecase.workers.pool import WorkerPool

LONGEST_SIDE = 2048
STEPS = 2**16 - 1
QUESTION = (
    *(HISTORY, "indication", "clinical_history", "presentation", "symptoms", "age", "sex"),
    *("modality", "body_part", "view", "plane", "sequence", "contrast", "kernel", "manufacturer"),
    *("slice_thickness", "echo_time", "repetition_time", "field_strength", "kvp"),
)
"""The fields that a student sees at once. All others may give the answer away."""
STATIC = "teaching.js", "teaching.css"


def publish(
    catalog: Catalog,
    workers: WorkerPool,
    collection: str | int,
    folder: str | os.PathLike[str] | None,
    include: Sequence[str],
    exclude: Sequence[str],
    confirm: Callable[[TeachingSet], bool],
) -> TeachingSet:
    """Review a collection, and write it if there is a folder and `confirm` agrees."""
    if folder is not None:
        refuse_if_used(absolute(folder), "a teaching set")
    teaching = review(catalog, workers, collection, include, exclude)
    if folder is not None and confirm(teaching):
        _write(catalog, workers, teaching, absolute(folder))
        sent = (image for case in teaching.cases for own in case.going for image in own.images)
        catalog.log.record("export", "publish", sent)
    return teaching


def _write(catalog: Catalog, workers: WorkerPool, teaching: TeachingSet, folder: Path) -> None:
    """Fill a new or empty folder with the cases that are not held back, if there are any."""
    if not (cases := [case for case in teaching.cases if case.going]):
        return
    with fresh_folder(folder, "a teaching set"):
        (folder / "slices").mkdir(0o700)
        writer = _Writer(catalog, workers, folder)
        listed = [writer.case(case, number) for number, case in enumerate(cases, 1)]
        for name in STATIC:
            content = files("likecase.render").joinpath("templates", name).read_text("utf-8")
            write_private(folder / name, content)
        page = templates().get_template("teaching.html").render(title=teaching.title, cases=listed)
        write_private(folder / "index.html", as_text(page))


class _Writer:
    def __init__(self, catalog: Catalog, workers: WorkerPool, folder: Path) -> None:
        self._catalog, self._workers, self._folder = catalog, workers, folder

    def case(self, case: TeachingCase, number: int) -> dict[str, Any]:
        titled = {
            name: ["note" if name == NOTE else name.replace("_", " "), value]
            for name, value in case.fields.items()
        }
        answers = sorted(titled.keys() - {*QUESTION}, key=lambda n: len(str(case.fields[n])))
        return {
            "question": [titled[name] for name in QUESTION if name in titled],
            "answer": [titled[name] for name in answers],
            "series": [
                self._series(series, case.marks, f"{number}-{place}")
                for place, series in enumerate(case.going, 1)
            ],
        }

    def _series(self, series: TeachingSeries, labels: dict[int, str], name: str) -> dict[str, Any]:
        catalog = self._catalog
        images, marks = catalog.images.fetch(series.images), []
        clearances = set(catalog.clearances.of(series.images).values())
        boxes = {box for each in clearances for box in each.blanked}
        if not boxes.issuperset(series.blanked):
            raise QueryError("what is blanked has changed since the review; publish again")
        pack = partial(_packed, tuple(boxes))
        for place, packed in enumerate(map_originals(self._workers, pack, images), 1):
            script = f"likecaseSlice({json.dumps(f'{name}-{place}')}, {json.dumps(packed)});\n"
            write_private(self._folder / "slices" / f"{name}-{place}.js", script)
        places = {
            image.id: (place, Turn.upright(image.affine)) for place, image in enumerate(images)
        }
        for region in catalog.regions.on(series.images):
            if region.id in labels:
                place, turn = places[region.image]
                marks.append(
                    {"slice": place, "label": labels[region.id], "rings": _rings(region, turn)}
                )
        start = series.images.index(series.start)
        return {"name": name, "slices": len(images), "start": start, "marks": marks}


def _rings(region: Region, turn: Turn) -> list[list[list[float]]]:
    """Return a region's outlines in the upright picture, in its widths and heights."""
    mask = turn.apply(region.mask)
    box, crop = cropped(mask)
    upright = Region(0, 0, region.origin, None, box, 0, crop, (mask.shape[0], mask.shape[1]))
    return [(np.array(ring) / mask.shape[::-1]).round(4).tolist() for ring in outlines(upright)]


def _packed(boxes: Sequence[Box], image: Image) -> dict[str, Any]:
    """Return an upright slice as 16-bit steps, and what turns those into modality values."""
    header, turn = image.header, Turn.upright(image.affine)
    pixels = without_false_colour(turn.apply(blanked(image, boxes)))
    values, window = _measured(pixels, header.padding)
    if max(values.shape[:2]) > LONGEST_SIDE:
        size = fitted(values.shape[0], values.shape[1], LONGEST_SIDE)[::-1]
        values = np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_AREA))
    low, span = float(values.min()), float(np.ptp(values))
    exact = pixels.dtype.kind in "iub" or np.array_equal(values, values.round())
    step = 1.0 if exact and span <= STEPS else span / STEPS
    steps = ((values - low) / step).round().astype("<u2").ravel()
    # Differences from the pixel before, with their low and high bytes apart, deflate far better.
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    steps[channels:] = steps[channels:] - steps[:-channels]
    zero = hounsfield_zero(image)
    in_hu = zero is not None
    height, width = upright_extent(image)
    return {
        "rows": values.shape[0],
        "columns": values.shape[1],
        "channels": channels,
        "aspect": round(float(width / height), 4),
        "low": low - (zero or 0),
        "step": step,
        "window": [0, 255] if channels > 1 and pixels.dtype == np.uint8 else window,
        "inverted": header.inverted and not in_hu,
        "hounsfield": in_hu,
        "data": b64encode(zlib.compress(steps.view(np.uint8).reshape(-1, 2).T.tobytes())).decode(),
    }


def _measured(pixels: Pixels, padding: tuple[float, float] | None) -> tuple[Floats, list[float]]:
    """Return values with the lowest in place of what was not measured, and their usual window."""
    values = pixels.astype(np.float64)
    if not (measured := is_measured(values, padding)).any():
        return np.zeros_like(values), [0, 1]
    own = values[measured]
    window = np.percentile(own[:: 1 + own.size // 100_000], PERCENTILES)
    return np.where(measured, values, own.min()), [float(f"{end:.4g}") for end in window]
