"""The public object. Its methods are short, and call the layers below.

Those layers are imported where they are used, so that no command waits for another's libraries.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from likecase.encoding import EncoderChoice
from likecase.errors import QueryError
from likecase.io.walk import absolute
from likecase.records import Box, Example, Hit, Image, Query, Region, Report
from likecase.render.hits import Hits
from likecase.search import engine
from likecase.search.options import Options, SearchOptions
from likecase.search.targets import Targets, find_images, find_sources
from likecase.store import fields, images, regions
from likecase.store.catalog import Catalog
from likecase.store.database import AMONG, listed
from likecase.store.filters import Where
from likecase.store.summary import Info, summarise

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from likecase.arrays import Pixels
    from likecase.audit import Leakage
    from likecase.hierarchy import Hierarchy
    from likecase.ingest.pipeline import Progress
    from likecase.ingest.vectors import Columns
    from likecase.search.learning.fit import Learned
    from likecase.search.learning.suggest import Suggestion
    from likecase.store.browse import Browser
    from likecase.store.collections import Collections
    from likecase.upkeep.check import Checkup

Source = str | os.PathLike[str]


class Archive:
    """One folder that holds a catalog and its indexes. Threads and processes may share it."""

    def __init__(self, path: Source, *, create: bool = True, encoder: str | None = None) -> None:
        """`encoder` matters only for a new archive; an old one refuses any but its own."""
        self.catalog = Catalog(absolute(path), create=create)
        self._db = self.catalog.db
        self._encoder = EncoderChoice(self.catalog, encoder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.catalog)

    def __repr__(self) -> str:
        return f"Archive({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._db.folder

    def close(self) -> None:
        self.catalog.close()

    # Adding and removing

    def add(
        self,
        *sources: Source | list[Source],
        modality: str | None = None,
        dates: tuple[str | None, str | None] | None = None,
        ray: str | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> Report:
        """Index files, folders, zips, case tables or DICOMweb URLs. Only what is new is read.

        `modality` and `dates` (first, last) narrow what a PACS is asked for. `ray` is the
        address of a cluster to encode on.
        """
        from likecase.ingest.pipeline import Request, add_sources

        named = [one for each in sources for one in (each if isinstance(each, list) else [each])]
        request = Request(named, modality=modality, dates=dates, ray=ray)
        return add_sources(self.catalog, self._encoder, request, on_progress)

    def add_vectors(self, vectors: ArrayLike, fields: Columns) -> Report:
        """Add embeddings made elsewhere. `fields` has a list for `path`, and any others.

        Vectors with one `path`, or one value of `series`, form a series; `frame` orders them.
        """
        from likecase.ingest.vectors import add_vectors

        return add_vectors(self.catalog, vectors, fields)

    def remove(self, targets: Targets = None, *, where: Where | None = None) -> int:
        """Erase images from the archive, and return how many. Originals are not touched."""
        from likecase.upkeep.remove import remove

        if targets is None and not where:
            raise QueryError("say what to remove: a path, an image id or a filter")
        forgotten = [] if where else find_sources(self._db, targets)
        return remove(self.catalog, find_images(self._db, targets, where), also_sources=forgotten)

    # Searching

    def search(self, query: Query | Example, **options: Unpack[SearchOptions]) -> Hits:
        """Return the stored images most like a query, the nearest first."""
        method, hits = engine.search(self.catalog, self._encoder, query, Options(**options))
        return Hits(hits, method=method)

    def search_series(self, query: Query | Example, **options: Unpack[SearchOptions]) -> Hits:
        """Return the series most like a folder, a volume, or the series of a stored image."""
        chosen = Options(**options)
        method, hits = engine.search(self.catalog, self._encoder, query, chosen, whole_series=True)
        return Hits(hits, method=method)

    def preview(self, query: Query | Example) -> Hit:
        """Return a query in the form of a hit, to show beside the real ones."""
        from likecase.search.preview import preview

        return preview(self.catalog, self._encoder, query)

    def learn(self, field: str, *, where: Where | None = None) -> Learned:
        """Fit and save a metric for `search(..., learned=field)`, from the images that pass."""
        from likecase.search.learning.fit import learn

        return learn(self.catalog, field, where)

    def learned(self, field: str) -> Learned:
        """Return how a saved metric did, and whether its labels have changed since."""
        from likecase.search.learning.fit import saved_report

        return saved_report(self.catalog, field)

    def suggest(
        self, query: Query | Example, field: str, *, where: Where | None = None
    ) -> Suggestion:
        """Return the value of a field that the nearest other patients vote for."""
        from likecase.search.learning.suggest import suggest

        return suggest(self.catalog, self._encoder, query, field, where)

    def duplicates(
        self, *, where: Where | None = None, near: bool = True, series: bool = False
    ) -> list[Hits]:
        """Return groups of copies: of images, or of whole series. Without `near`, exact only."""
        from likecase.audit import find_duplicates

        groups = find_duplicates(self.catalog, where=where, near=near, series=series)
        return [Hits(group, method="duplicates") for group in groups]

    def leakage(
        self, across: str, *, where: Where | None = None, label: str | None = None
    ) -> Leakage:
        """Return the patients and images that are shared between the values of a field."""
        from likecase.audit import find_leakage

        return find_leakage(self.catalog, across, where=where, label=label)

    # Looking

    def info(self) -> Info:
        return summarise(self.catalog)

    def ids(self, targets: Targets = None, *, where: Where | None = None) -> list[int]:
        """Return the ids of the images among the targets that pass a filter, ascending."""
        with self._db.read():
            return list(find_images(self._db, targets, where).tolist())

    @property
    def browser(self) -> Browser:
        """Pages of patients and series, and counts for each field, under a filter."""
        from likecase.store.browse import Browser

        return Browser(self._db)

    def get(self, image: int) -> Hit:
        """Return a stored image's path, fields and thumbnail."""
        with self._db.read():
            [stored] = images.fetch(self._db, [image])
            return stored.as_hit(thumbnail=images.thumbnails(self._db, [image]).get(image))

    def series(self, image: int) -> list[Hit]:
        """Return all of an image's series, in anatomical order."""
        with self._db.read():
            [stored] = images.fetch(self._db, [image])
            return [each.as_hit() for each in images.in_series(self._db, stored.series)]

    def original(self, image: int) -> Image:
        """Read a stored image's real pixels. Raises ReadError if they are gone or have changed."""
        [original] = self.originals([image])
        return original

    def originals(self, ids: Sequence[int]) -> Iterator[Image]:
        """Like `original` for each, but a file is opened once for a run of its frames."""
        from likecase.workers.originals import read_originals

        return read_originals(images.fetch(self._db, ids))

    # Labels and regions

    def label(
        self, targets: Targets, values: Mapping[str, object], *, where: Where | None = None
    ) -> int:
        """Set fields on images, and return on how many. A value of None takes a label back."""
        with self._db.write():
            found = find_images(self._db, targets, where).tolist()
            fields.label(self._db, found, values)
        return len(found)

    @property
    def hierarchy(self) -> Hierarchy:
        """The classes that the `class` field and regions' labels are chosen from."""
        from likecase.store.classes import hierarchy_of

        return hierarchy_of(self._db)

    def load_hierarchy(self, path: Source) -> None:
        from likecase.store.classes import load_hierarchy

        load_hierarchy(self._db, absolute(path))

    @property
    def collections(self) -> Collections:
        """Named sets of cases, with notes."""
        from likecase.store.collections import Collections

        return Collections(self._db)

    def regions(self, targets: Targets = None, *, where: Where | None = None) -> list[Region]:
        with self._db.read():
            found = listed(find_images(self._db, targets, where))
            return regions.select(self._db, f"image {AMONG} ORDER BY image, id", found)

    def region(self, region: int) -> Region:
        return regions.fetch(self._db, [region])[0]

    def outline_at(self, query: Query | Example, x: int, y: int) -> Region:
        """Return an outline of the structure at a pixel, without storing it."""
        from likecase.search.picking import outline_at

        return outline_at(self.catalog, self._encoder, query, x, y)

    def add_region(
        self,
        image: int,
        *,
        mask: Source | Pixels | None = None,
        box: Box | None = None,
        label: str | None = None,
    ) -> Region:
        """Store an outline on an image. It is searchable at once."""
        from likecase.regions.edit import draw

        return self.region(draw(self._db, image, self._mask(image, mask, box), label))

    def redraw_region(
        self, region: int, *, mask: Source | Pixels | None = None, box: Box | None = None
    ) -> Region:
        """Give a region another outline. It keeps its label, and gets a new id."""
        from likecase.regions.edit import redraw

        return self.region(
            redraw(self._db, region, self._mask(self.region(region).image, mask, box))
        )

    def label_region(self, region: int, label: str | None) -> Region:
        from likecase.regions.edit import relabel

        relabel(self._db, region, label)
        return self.region(region)

    def delete_region(self, region: int) -> None:
        from likecase.regions.edit import discard

        discard(self._db, region)

    def remember_region(self, region: int) -> Callable[[], Region]:
        """Return a function that stores a region again as it is now, to undo deleting it."""
        from likecase.regions.edit import store

        old = self.region(region)
        new = regions.as_new(self._db, old)
        return lambda: self.region(store(self._db, old.image, new))

    def segment(
        self,
        targets: Targets = None,
        *,
        where: Where | None = None,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Report:
        """Find automatic regions, sparing images where a person has corrected them."""
        from likecase.regions.segment import segment_images

        return segment_images(self.catalog, find_images(self._db, targets, where), on_progress)

    # Upkeep

    def export(self, folder: Source, *, where: Where | None = None, parquet: bool = False) -> Path:
        """Write fields, vectors and masks to a new folder, and return its case table."""
        from likecase.upkeep.export import export

        return export(
            self.catalog, absolute(folder), find_images(self._db, None, where), parquet=parquet
        )

    def check(self, *, moved: tuple[Source, Source] | None = None) -> Checkup:
        """Verify the archive and repair what is derived. `moved` re-points (old, new) folders."""
        from likecase.upkeep.check import check

        return check(self.catalog, moved=moved)

    def backup(self, folder: Source) -> Path:
        """Copy the archive to a new folder, safely even while it is being written."""
        from likecase.store.backup import back_up

        return back_up(self._db, absolute(folder))

    def _mask(self, image: int, mask: Source | Pixels | None, box: Box | None) -> Pixels:
        from likecase.search.query import resolve

        [probe] = resolve(self.catalog, self._encoder, Query(image, mask=mask, box=box))
        if probe.mask is None:
            raise QueryError("a region needs a mask or a box")
        return probe.mask
