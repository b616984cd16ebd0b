"""Describe and measure outlined regions from their original pixels, once they are stored.

A region whose original cannot be read keeps the vector that its image's patch codes give it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from threadpoolctl import threadpool_limits

from likecase.arrays import batches
from likecase.errors import DecoderError, EncoderError, ReadError
from likecase.features.image.codes import Patches
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.close_up import CloseUp, close_ups, values_under
from likecase.features.lesion.outline_vector import outline_vector
from likecase.geometry import Turn
from likecase.locations import is_url
from likecase.records import Image, Region
from likecase.regions.batches import file_batches
from likecase.store.catalog import Catalog
from likecase.store.descriptors import Descriptors
from likecase.store.images import StoredImage
from likecase.store.measurements import Values
from likecase.workers.originals import map_originals
from likecase.workers.pool import WorkerPool, usable_cores

LARGEST, EVERY = 3, 16
"""A long lesion is seen close up on its three largest slices, and on every sixteenth."""
REGIONS_A_PASS = 2000
IMAGES_A_TASK = 16
TASKS_A_COMMIT = 32

Due = Mapping[int, bool]
"""Regions to measure, and whether each is to have a close-up too."""


class _Task(NamedTuple):
    """Some images of one file."""

    images: list[StoredImage]
    regions: dict[int, list[tuple[Region, bool]]]
    """By frame."""
    codes: dict[int, bytes]


def close_up_new(
    catalog: Catalog,
    workers: WorkerPool,
    load_encoder: Callable[[], Encoder],
    on_progress: Callable[[], None],
) -> None:
    """Measure and describe the regions that have come since the last `add` ended."""
    due = due_regions(catalog, catalog.descriptors, after=catalog.measurements.last_tried)
    for _ in close_up(catalog, workers, catalog.descriptors, load_encoder, due):
        on_progress()
    if due:
        with catalog.write():
            catalog.measurements.mark_tried(max(due))


def close_up_regions(
    catalog: Catalog, workers: WorkerPool, load_encoder: Callable[[], Encoder], ids: Sequence[int]
) -> None:
    """Measure and describe some regions at once, as after a person has drawn them."""
    for _ in close_up(
        catalog, workers, catalog.descriptors, load_encoder, dict.fromkeys(ids, True)
    ):
        pass


def due_regions(catalog: Catalog, descriptors: Descriptors, *, after: int = 0) -> Due:
    """Return the outlines that lack their values, or a close-up that they should have."""
    with catalog.read():
        outlines = catalog.measurements.outlined(after=after)
        seen = set(descriptors.having("close_up", [each.region for each in outlines]).tolist())
        described = set(descriptors.having("region", [each.region for each in outlines]).tolist())
    lesions = defaultdict(list)
    for each in outlines:
        lesions[each.lesion].append(each)
    chosen: set[int] = set()
    for slices in lesions.values():
        largest = sorted(slices, key=lambda each: -each.area)[:LARGEST]
        chosen.update(each.region for each in (*largest, *slices[EVERY // 2 :: EVERY]))
    wanted = (chosen & described) - seen
    return {e.region: e.region in wanted for e in outlines if e.region in wanted or not e.is_read}


def close_up(
    catalog: Catalog,
    workers: WorkerPool,
    descriptors: Descriptors,
    load_encoder: Callable[[], Encoder],
    due: Due,
) -> Iterator[int]:
    """Measure and describe the regions that are due. At each commit, yield how many it held."""
    if not due:
        return
    tasks = _tasks(catalog, descriptors, due)
    silent: set[str] = set()
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(usable_cores() + 1))
        if len(due) > IMAGES_A_TASK:
            stack.enter_context(threadpool_limits(1))
        while batch := list(islice(tasks, TASKS_A_COMMIT)):
            encoder = None
            if any(task.codes for task in batch):
                with suppress(EncoderError):  # Drawing needs no encoder. `reencode` catches up.
                    encoder = load_encoder()
            done = [
                row
                for own in threads.map(partial(_run, workers, encoder, silent), batch)
                for row in own
            ]
            with catalog.write():
                catalog.measurements.set_values(values for values, _ in done)
                vectors = {values.region: vector for values, vector in done if vector}
                if vectors and catalog.encoders.holds(descriptors):
                    still = descriptors.having("region", list(vectors)).tolist()
                    descriptors.put_close_ups({region: vectors[region] for region in still})
            yield sum(len(own) for task in batch for own in task.regions.values())


def _tasks(catalog: Catalog, descriptors: Descriptors, due: Due) -> Iterator[_Task]:
    for ids in batches(sorted(due), REGIONS_A_PASS):
        on_image = defaultdict(list)
        for region in catalog.regions.existing(ids):
            if region.origin != "automatic":
                on_image[region.image].append((region, due[region.id]))
        for images in file_batches(catalog, list(on_image), IMAGES_A_TASK):
            wanted = [i.id for i in images if any(close for _, close in on_image[i.id])]
            regions = {image.frame: on_image[image.id] for image in images}
            yield _Task(images, regions, descriptors.patch_codes(wanted))


def _run(
    workers: WorkerPool, encoder: Encoder | None, silent: set[str], task: _Task
) -> list[tuple[Values, bytes | None]]:
    """Return the values and the close-up vector of each region of a task.

    `silent` gathers the servers that gave no answer, which are not asked again.
    """
    done: list[tuple[Values, bytes | None]] = []
    server = urlsplit(str(path)).netloc if is_url(path := task.images[0].path) else ""
    if server in silent:
        return done
    try:
        read = map_originals(workers, partial(_measure, task.regions), task.images, optional=True)
        for image, looks in zip(task.images, read, strict=True):
            for (region, _), (values, seen) in zip(task.regions[image.frame], looks, strict=True):
                vector = None
                if seen and encoder and image.id in task.codes:
                    patches = Patches.unpack(task.codes[image.id])
                    mask = Turn.upright(image.affine).apply(region.mask)
                    vector = outline_vector(patches, mask, seen, encoder).astype("<f2").tobytes()
                done.append((values, vector))
    except ReadError as error:
        if server and isinstance(error, DecoderError):
            silent.add(server)
    return done


def _measure(
    regions: Mapping[int, Sequence[tuple[Region, bool]]], image: Image
) -> list[tuple[Values, CloseUp | None]]:
    """Return the values and any close-up of an image's regions, in the worker that decodes."""
    own, turn = regions[image.frame], Turn.upright(image.affine)
    chosen = [region for region, close in own if close]
    seen = dict(zip(chosen, close_ups(image, (turn.apply(r.mask) for r in chosen)), strict=True))
    return [
        (
            Values(r.id, *values_under(image, r.box, r.crop), seen[r].spot if r in seen else b""),
            seen.get(r),
        )
        for r, _ in own
    ]
