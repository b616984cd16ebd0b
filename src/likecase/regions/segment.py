"""Give stored images their automatic regions."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from likecase.arrays import Integers
from likecase.errors import ReadError
from likecase.features.shape.outlines import find_outlines
from likecase.records import Image, Problem, Report
from likecase.regions.importing import store_regions
from likecase.store import images
from likecase.store.catalog import Catalog
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import StoredImage
from likecase.store.regions import NewRegion
from likecase.store.shapes import SEGMENTED
from likecase.workers.local import usable_cores
from likecase.workers.originals import read_originals

BATCH_IMAGES, BATCH_PIXELS = 64, 2**22
"""A commit about every second, and a bound on the masks held in memory."""

Batch = list[tuple[StoredImage, Image]]


def segment_images(
    catalog: Catalog, ids: Integers, on_progress: Callable[[int, int], None]
) -> Report:
    """Segment the images that have not been, so a second run resumes and undoes nobody's work.

    In the report, `added` and `unchanged` count images.
    """
    db = catalog.db
    pending = _pending(db, ids)
    report = Report(unchanged=len(ids) - len(pending))
    done = 0
    with ThreadPoolExecutor(usable_cores()) as pool:
        for batch in _batches(pending, report):
            found = list(pool.map(find_outlines, [image for _, image in batch]))
            with db.write():
                # Another process may have segmented or removed some of them meanwhile.
                still = {image.id for image in _pending(db, [stored.id for stored, _ in batch])}
                for (stored, _), masks in zip(batch, found, strict=True):
                    if stored.id in still:
                        store_regions(db, stored, [NewRegion(mask, "automatic") for mask in masks])
                        report.added += 1
                        report.regions += len(masks)
            done += len(batch)
            on_progress(done, len(pending))
    return report


def _pending(db: Database, ids: Sequence[int] | Integers) -> list[StoredImage]:
    return images.select(db, f"id {AMONG} AND NOT {SEGMENTED} ORDER BY source, frame", listed(ids))


def _batches(pending: list[StoredImage], report: Report) -> Iterator[Batch]:
    """Read the originals, and note in the report those that cannot be read."""
    batch: Batch = []
    for path, run in groupby(pending, key=lambda image: image.path):
        in_file = list(run)
        if in_file[0].digest is None:
            report.skipped.append(Problem(path, "was added as a vector, and has no pixels"))
            continue
        try:
            for pair in zip(in_file, read_originals(in_file), strict=True):
                batch.append(pair)
                pixels = sum(image.pixels.size for _, image in batch)
                if len(batch) == BATCH_IMAGES or pixels >= BATCH_PIXELS:
                    yield batch
                    batch = []
        except ReadError as error:
            report.failed.append(Problem(path, error.reason))
    if batch:
        yield batch
