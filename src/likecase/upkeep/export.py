"""Write fields, vectors, regions and collections as files that `add` and other programs read."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from likecase.arrays import Integers, batches
from likecase.errors import QueryError
from likecase.geometry import uncropped
from likecase.io.cells import exact_cell, exact_heading
from likecase.io.masks.saved import write_region
from likecase.io.matrix import Batch, Kinds, write_csv_matrix, write_parquet_matrix
from likecase.io.private import fresh_folder, owner_only
from likecase.io.table import path_text
from likecase.records import ID_FIELDS, RegionRecord
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.upkeep.curation import TABLE, write_curation
from likecase.wording import needs_extra

BATCH = 4096
CASE_COLUMNS = ["path", "frame", "mask", "mask_label"]


def export(catalog: Catalog, folder: Path, ids: Integers, *, parquet: bool) -> Path:
    """Fill a new or empty folder, and return its case table. A failure leaves nothing in it."""
    if parquet and find_spec("pyarrow") is None:
        raise QueryError(needs_extra("writing Parquet", "parquet"))
    if not len(ids):
        raise QueryError("there are no images to export")
    table = folder / TABLE
    with fresh_folder(folder, "an export"), catalog.read():
        kinds, is_ascii = _survey(catalog, ids)
        # Excel takes a file without a byte order mark for the local code page.
        encoding = "ascii" if is_ascii else "utf-8-sig"
        rows = (
            Batch(
                [{"id": i.id, "path": path_text(i.path), "frame": i.frame} for i in stored],
                [image.fields for image in stored],
                catalog.image_vectors.fetch([image.id for image in stored]),
            )
            for stored in _batches(catalog, ids)
        )
        if parquet:
            write_parquet_matrix(folder / "images.parquet", rows, kinds)
        else:
            write_csv_matrix(folder / "images.csv", rows, kinds, encoding=encoding)
        partial = table.with_suffix(".partial")
        with open(partial, "w", encoding=encoding, newline="", opener=owner_only) as file:
            csv.writer(file).writerows(_case_rows(catalog, ids, kinds, folder))
        write_curation(catalog, ids, folder)
        partial.rename(table)
    catalog.log.record("export", "export archive", ids)
    return table


def _batches(catalog: Catalog, ids: Integers) -> Iterator[list[StoredImage]]:
    return filter(None, map(catalog.images.existing, batches(ids, BATCH)))


def _survey(catalog: Catalog, ids: Integers) -> tuple[Kinds, bool]:
    """Return the types that each field takes, and whether all the text to write is ASCII."""
    kinds: Kinds = defaultdict(set)
    is_ascii = True
    for stored in _batches(catalog, ids):
        texts = catalog.regions.labels_on([image.id for image in stored])
        for image in stored:
            texts.append(path_text(image.path))
            for name, value in image.fields.items():
                kinds[name].add(type(value))
                texts.append(f"{name}{value}")
        is_ascii = is_ascii and all(map(str.isascii, texts))
    return dict(sorted(kinds.items())), is_ascii


def _case_rows(
    catalog: Catalog, ids: Integers, kinds: Kinds, folder: Path
) -> Iterator[Sequence[Any]]:
    """Yield the header, then a row for each region, and for each image that has none."""
    yield [exact_heading(name) for name in (*CASE_COLUMNS, *kinds)]
    for stored in _batches(catalog, ids):
        # A row for a displaced image would put its work on whatever its file holds now.
        for image in (each for each in stored if each.displaced is None):
            fields = image.fields
            place = exact_cell(path_text(image.path), as_text=True), image.frame
            cells = [
                exact_cell(
                    fields.get(name, ""), as_text=name in ID_FIELDS, among_numbers=kind != {str}
                )
                for name, kind in kinds.items()
            ]
            outlined = catalog.regions.records(image.id)
            for number, region in outlined.items():
                label = exact_cell(region.label or "", as_text=True)
                yield *place, _write_mask(image, number, region, folder), label, *cells
            if not outlined:
                yield *place, "", "", *cells


def _write_mask(image: StoredImage, number: int, region: RegionRecord, folder: Path) -> str:
    name = f"masks/{image.id}-{number}.png"
    (folder / "masks").mkdir(0o700, exist_ok=True)
    mask = uncropped(region.crop, region.box, image.placement.shape)
    with open(folder / name, "wb", opener=owner_only) as file:
        write_region(file, mask, origin=region.origin, key=region.key, edited=region.edited)
    return name
