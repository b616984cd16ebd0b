"""Write images' fields, vectors and regions as files that other programs, and `add`, read."""

import csv
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.io.cells import exact_cell
from likecase.io.masks.saved import write_region
from likecase.io.matrix import Batch, Kinds, write_csv_matrix, write_parquet_matrix
from likecase.io.private import privately
from likecase.io.table import ALWAYS_TEXT, path_text
from likecase.records import Region
from likecase.store import images, regions
from likecase.store.catalog import Catalog
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import StoredImage

BATCH = 4096
CASE_COLUMNS = ["path", "frame", "mask", "mask_label"]


def export(catalog: Catalog, folder: Path, ids: Integers, *, parquet: bool) -> Path:
    """Fill a new or empty folder, and return its case table. A failure leaves nothing in it."""
    if parquet and find_spec("pyarrow") is None:
        raise QueryError('writing Parquet needs an extra: pip install ".[parquet]"')
    if not len(ids):
        raise QueryError("there are no images to export")
    db, table = catalog.db, folder / "cases.csv"
    with _fresh(folder), db.read():
        kinds, is_ascii = _survey(db, ids)
        # Excel takes a file without a byte order mark for the local code page.
        encoding = "ascii" if is_ascii else "utf-8-sig"
        batches = (
            Batch(
                [{"id": i.id, "path": path_text(i.path), "frame": i.frame} for i in stored],
                [image.fields for image in stored],
                catalog.image_vectors.fetch([image.id for image in stored]),
            )
            for stored in _batches(db, ids)
        )
        if parquet:
            write_parquet_matrix(folder / "images.parquet", batches, kinds)
        else:
            write_csv_matrix(folder / "images.csv", batches, kinds, encoding=encoding)
        partial = table.with_suffix(".partial")
        with open(partial, "w", encoding=encoding, newline="", opener=privately) as file:
            csv.writer(file).writerows(_case_rows(db, ids, kinds, folder))
        partial.rename(table)
    return table


@contextmanager
def _fresh(folder: Path) -> Iterator[None]:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise QueryError(f"{folder} is in use; an export needs a new or empty folder")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder / "masks", ignore_errors=True)
        for name in ("images.csv", "images.parquet", "cases.partial"):
            (folder / name).unlink(missing_ok=True)
        raise


def _batches(db: Database, ids: Integers) -> Iterator[list[StoredImage]]:
    for start in range(0, len(ids), BATCH):
        if stored := images.select(db, f"id {AMONG} ORDER BY id", listed(ids[start:][:BATCH])):
            yield stored


def _survey(db: Database, ids: Integers) -> tuple[Kinds, bool]:
    """Return the types that each field takes, and whether all the text to write is ASCII."""
    kinds: Kinds = defaultdict(set)
    labels = f"SELECT DISTINCT label FROM regions WHERE image {AMONG} AND label IS NOT NULL"
    is_ascii = True
    for stored in _batches(db, ids):
        texts = db.column(labels, listed(image.id for image in stored))
        for image in stored:
            texts.append(path_text(image.path))
            for name, value in image.fields.items():
                kinds[name].add(type(value))
                texts.append(f"{name}{value}")
        is_ascii = is_ascii and all(map(str.isascii, texts))
    return dict(sorted(kinds.items())), is_ascii


def _case_rows(db: Database, ids: Integers, kinds: Kinds, folder: Path) -> Iterator[Sequence[Any]]:
    """Yield the header, then a row for each region, and for each image that has none."""
    yield [exact_cell(name, as_text=True) for name in (*CASE_COLUMNS, *kinds)]
    for stored in _batches(db, ids):
        for image in stored:
            fields = image.fields
            place = exact_cell(path_text(image.path), as_text=True), image.frame
            cells = [
                exact_cell(
                    fields.get(name, ""), as_text=name in ALWAYS_TEXT, among_numbers=kind != {str}
                )
                for name, kind in kinds.items()
            ]
            outlined = regions.select(db, "image = ? ORDER BY id", image.id)
            for region in outlined:
                label = exact_cell(region.label or "", as_text=True)
                yield *place, _write_mask(db, region, folder), label, *cells
            if not outlined:
                yield *place, "", "", *cells


def _write_mask(db: Database, region: Region, folder: Path) -> str:
    name = f"masks/{region.image}-{region.id}.png"
    (folder / "masks").mkdir(0o700, exist_ok=True)
    whole = regions.as_new(db, region)
    with open(folder / name, "wb", opener=privately) as file:
        write_region(file, whole.mask, origin=whole.origin, key=whole.key, edited=whole.edited)
    return name
