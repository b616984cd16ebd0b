"""Give stored images their automatic regions."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from likecase.arrays import Integers
from likecase.errors import ReadError
from likecase.features.shape.outlines import describe_outline, find_outlines
from likecase.geometry import cropped
from likecase.records import Image, Problem, RegionRecord, Report
from likecase.regions.batches import file_batches
from likecase.regions.describe import DescribedRegion, store_regions
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.workers.originals import map_originals
from likecase.workers.pool import WorkerPool, usable_cores

IMAGES_A_TASK = 64
"""A longer file is shared among workers, each of which has to open it."""
FILES_A_COMMIT = 32
NO_PIXELS = "was added as a vector, and has no pixels"

Segmented = list[tuple[StoredImage, list[DescribedRegion]]]


def segment_images(
    catalog: Catalog, workers: WorkerPool, ids: Integers, on_progress: Callable[[int, int], None]
) -> Report:
    """Segment the images that have not been, so a second run resumes and undoes nobody's work.

    In the report, `added` and `unchanged` count images.
    """
    pending = catalog.regions.unsegmented(ids)
    report, done = Report(unchanged=len(ids) - len(pending)), 0
    tasks = _tasks(catalog, pending, report)
    with ThreadPoolExecutor(usable_cores()) as threads:
        while batch := list(islice(tasks, FILES_A_COMMIT)):
            found: Segmented = []
            for segmented, problem in threads.map(partial(_segment, workers), batch):
                found += segmented
                if problem and problem not in report.failed[-1:]:
                    report.failed.append(problem)
                if len(found) >= IMAGES_A_TASK:
                    on_progress(done := done + _commit(catalog, found, report), len(pending))
                    found = []
            on_progress(done := done + _commit(catalog, found, report), len(pending))
    return report


def _tasks(catalog: Catalog, ids: Integers, report: Report) -> Iterator[list[StoredImage]]:
    for images in file_batches(catalog, ids, IMAGES_A_TASK):
        if images[0].digest is not None:
            yield images
        elif (problem := Problem(images[0].path, NO_PIXELS)) not in report.skipped[-1:]:
            report.skipped.append(problem)


def _segment(workers: WorkerPool, images: list[StoredImage]) -> tuple[Segmented, Problem | None]:
    found: Segmented = []
    try:
        found.extend(zip(images, map_originals(workers, _find_regions, images), strict=True))
    except ReadError as error:
        return found, Problem(images[0].path, error.reason)
    return found, None


def _find_regions(image: Image) -> list[DescribedRegion]:
    return [
        DescribedRegion(
            RegionRecord(*cropped(mask), "automatic"),
            describe_outline(mask, image.affine, image.header.spacing),
        )
        for mask in find_outlines(image)
    ]


def _commit(catalog: Catalog, found: Segmented, report: Report) -> int:
    with catalog.write():
        # Another process may have segmented or removed some of them meanwhile.
        still = set(catalog.regions.unsegmented([image.id for image, _ in found]).tolist())
        for image, regions in found:
            if image.id in still:
                report.added += 1
                report.regions += len(store_regions(catalog, image, regions))
    return len(found)
