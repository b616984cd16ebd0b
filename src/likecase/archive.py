"""The public object. Its methods are short, and call the layers below.

Those layers are imported where they are used, so that no command waits for another's libraries.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from likecase.encoding import EncoderChoice
from likecase.errors import QueryError
from likecase.hierarchy import Hierarchy
from likecase.io.walk import absolute
from likecase.records import Box, Example, Hit, Image, Query, Region, Report
from likecase.render.hits import Hits
from likecase.search import engine
from likecase.search.keywords import takes_options
from likecase.search.options import Options
from likecase.search.probe import SearchContext
from likecase.search.query import drawn_mask
from likecase.search.targets import Targets, as_list, find_images, find_sources
from likecase.store.browse import Browser
from likecase.store.cases import Case
from likecase.store.catalog import Catalog, Info
from likecase.store.collections import Collections
from likecase.store.edits import Edit, acting_user
from likecase.store.filters import Where
from likecase.workers.pool import WorkerPool

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from likecase.arrays import Pixels
    from likecase.audit.findings import AuditFinding, Verdict
    from likecase.audit.leakage import Leakage
    from likecase.audit.map import ImageMap
    from likecase.audit.progress import OnProgress
    from likecase.audit.result import Audit
    from likecase.audit.split import Split
    from likecase.ingest.pipeline import Pipeline, Progress
    from likecase.ingest.vectors import Columns
    from likecase.publishing.review import TeachingSet
    from likecase.search.findings import Finding
    from likecase.search.learning.fit import Learned
    from likecase.search.learning.suggest import Suggestion
    from likecase.upkeep.check import Checkup
    from likecase.upkeep.reencode import Reencoded

Source = str | os.PathLike[str]


class Archive:
    """One folder that holds a catalog and its indexes. Threads and processes may share it."""

    def __init__(self, path: Source, *, create: bool = True, encoder: str | None = None) -> None:
        """Open or create an archive. `encoder` is for a new one; see also `reencode`."""
        self.catalog = Catalog(absolute(path), create=create)
        self.workers = WorkerPool()
        self._encoder = EncoderChoice(self.catalog, encoder)
        self.context = SearchContext(self.catalog, self._encoder, self.workers)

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
        """The archive's folder."""
        return self.catalog.folder

    def close(self) -> None:
        """Close the catalog, and end the processes that decode files."""
        self.workers.close()
        self.catalog.close()

    # Adding and removing

    def add(
        self,
        *sources: Source | list[Source],
        pattern: str | None = None,
        modality: str | None = None,
        dates: tuple[str | None, str | None] | None = None,
        accession: str | None = None,
        sync: bool = False,
        as_series: bool | None = None,
        ray: str | None = None,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> Report:
        """Index files, folders, zips, case tables or a PACS. Only what is new is read.

        `pattern`, such as "{split}/{label}/*", takes fields from the paths below a folder.
        `modality`, `dates` (first, last) and `accession` narrow what a PACS is asked for. With
        `sync`, what a PACS has deleted is dropped, and what a person removed stays out. `ray` is
        the address of a cluster to encode on. Numbered pictures become a series if they are
        plainly one scan's slices; `as_series` says whether those in the named folders are.
        """
        from likecase.ingest.add import add

        return add(
            *(self.catalog, self.workers, self._pipeline, sources),
            pattern=pattern,
            modality=modality,
            dates=dates,
            accession=accession,
            sync=sync,
            as_series=as_series,
            ray=ray,
            on_progress=on_progress,
        )

    def add_vectors(self, vectors: ArrayLike, fields: Columns) -> Report:
        """Add embeddings made elsewhere. `fields` has a list for `path`, and any others.

        Vectors with one `path`, or one value of `series`, form a series; `frame` orders them.
        """
        from likecase.ingest.vectors import add_vectors

        return add_vectors(self.catalog, vectors, fields)

    def remove(self, targets: Targets = None, *, where: Where | None = None) -> int:
        """Erase images from the archive, and return how many. Originals are not touched.

        A patient who is removed by id alone stays out until `readmit`.
        """
        from likecase.upkeep.remove import remove

        if (named := as_list(targets)) is None and not where:
            raise QueryError("say what to remove: a path, an image id or a filter")
        with self.catalog.read():
            ids = find_images(self.catalog, named, where, displaced=True)
            sources = [] if where else find_sources(self.catalog, named or [])
        return remove(self.catalog, ids, also_sources=sources, targets=named or (), where=where)

    def readmit(self, patient: str, *, issuer: str | None = None) -> bool:
        """Let an erased patient be added again, by any of their ids. Tell whether they were out."""
        from likecase.upkeep.remove import readmit

        return readmit(self.catalog, patient, issuer)

    # Searching

    @takes_options
    def search(self, query: Query | Example, options: Options) -> Hits:
        """Return the images that best match an image, a lesion or words, the nearest first."""
        method, hits = engine.search(self.context, query, options)
        return Hits(hits, method=method)

    @takes_options
    def search_series(self, query: Query | Example, options: Options) -> Hits:
        """Return the series most like a folder, a volume, or the series of a stored image."""
        method, hits = engine.search(self.context, query, options, whole_series=True)
        return Hits(hits, method=method)

    @takes_options
    def search_many(self, queries: Iterable[Query | Example], options: Options) -> list[Hits]:
        """Return what `search` does for each query, in their order. It is quicker than a loop."""
        from likecase.search.many import search_many

        return search_many(self.context, queries, options)

    def findings(self, hits: Sequence[Hit]) -> list[Finding]:
        """Return what some hits' reports affirm far more often than the archive's others do."""
        from likecase.search.findings import common_findings

        return common_findings(self.catalog, hits)

    @property
    def synonyms(self) -> str:
        """The lines that this archive adds to the synonyms which come with likecase."""
        return self.catalog.reports.synonyms

    def load_synonyms(self, path: Source) -> None:
        """Replace the archive's own synonyms by those of a text file, one meaning a line."""
        from likecase.io.reports import read_text

        self.catalog.reports.set_synonyms(read_text(absolute(path)))

    def describe(self, query: Query | Example, *, method: str | None = None) -> Query:
        """Return a query as plain descriptors, with no pixels and no tie to this archive.

        It can be pickled, and searches any archive that has the same encoder. Give `method` for
        "shape", and "series" to have a stored image stand for its series.
        """
        return engine.describe(self.context, query, method)

    def preview(self, query: Query | Example) -> Hit:
        """Return a query in the form of a hit, to show beside the real ones."""
        from likecase.search.preview import preview

        return preview(self.context, query)

    def learn(self, field: str, *, where: Where | None = None) -> Learned:
        """Fit and save a metric for `search(..., learned=field)`, from the images that pass."""
        from likecase.search.learning.fit import learn

        return learn(self.context, field, where)

    def learned(self, field: str) -> Learned:
        """Return how a saved metric did, and whether its labels have changed since."""
        from likecase.search.learning.fit import saved_report

        return saved_report(self.catalog, field)

    def forget_learned(self, field: str) -> None:
        """Delete the metric that `learn` saved for a field. The labels stay."""
        self.catalog.metrics.delete(field)

    def suggest(
        self, query: Query | Example, field: str, *, where: Where | None = None
    ) -> Suggestion:
        """Return the value of a field that the nearest other patients vote for."""
        from likecase.search.learning.suggest import suggest

        return suggest(self.context, query, field, where)

    def suggest_series(
        self, query: Query | Example, field: str, *, where: Where | None = None
    ) -> Suggestion:
        """Like `suggest`, but a stored image stands for its whole series."""
        from likecase.search.learning.suggest import suggest

        return suggest(self.context, query, field, where, whole_series=True)

    # Auditing

    def audit(
        self,
        label: str | None = "label",
        across: str | None = None,
        *,
        where: Where | None = None,
        on_progress: OnProgress = lambda stage, done, total: None,
    ) -> Audit:
        """Look for copies, leakage, wrong labels, outliers, and blank or unreadable images.

        Without `across`, the field `split` is checked for leakage if it has several values.
        """
        from likecase.audit.run import audit

        return audit(self.catalog, label, across, where, on_progress=on_progress)

    def review(self, finding: AuditFinding, verdict: Verdict | None) -> None:
        """Remember a finding as "confirmed" or "dismissed", or with None as open again."""
        from likecase.audit.findings import review_finding

        review_finding(self.catalog, finding, verdict)

    def split(
        self,
        shares: Mapping[str, float] | None = None,
        *,
        label: str | None = "label",
        field: str = "split",
        where: Where | None = None,
        seed: int = 0,
        on_progress: OnProgress = lambda stage, done, total: None,
    ) -> Split:
        """Set `field` so that patients, probable patients and copies each stay on one side.

        The labels are balanced. By default train has 0.8, and validation and test have 0.1 each.
        """
        from likecase.audit.split import split

        return split(self.catalog, shares, label, field, where, seed, on_progress)

    def map(self, *, where: Where | None = None, series: bool = False) -> ImageMap:
        """Return a place in the plane for each image, or each series, near those like it."""
        from likecase.audit.map import lay_out

        return lay_out(self.catalog, where=where, series=series)

    def duplicates(
        self, *, where: Where | None = None, near: bool = True, series: bool = False
    ) -> list[Hits]:
        """Return groups of copies: of images, or of whole series. Without `near`, exact only."""
        from likecase.audit.run import find_duplicates

        groups = find_duplicates(self.catalog, where=where, near=near, series=series)
        return [Hits(group, method="duplicates") for group in groups]

    def leakage(
        self, across: str, *, where: Where | None = None, label: str | None = None
    ) -> Leakage:
        """Return the patients and images that are shared between the values of a field."""
        from likecase.audit.run import find_leakage

        return find_leakage(self.catalog, across, where, label)

    # Looking

    def info(self) -> Info:
        """Return what the archive holds, in numbers."""
        return self.catalog.info()

    def ids(self, targets: Targets = None, *, where: Where | None = None) -> list[int]:
        """Return the ids of the images among the targets that pass a filter, ascending."""
        with self.catalog.read():
            return list(find_images(self.catalog, targets, where).tolist())

    def to_pandas(self, *, where: Where | None = None) -> pd.DataFrame:
        """Return a row for each image that passes a filter, with a column for each field."""
        from likecase.render.tables import data_frame, image_row

        with self.catalog.read():
            images = self.catalog.images.existing(find_images(self.catalog, None, where))
        return data_frame((image_row(each.as_hit()) for each in images), ["id", "path", "frame"])

    @property
    def browser(self) -> Browser:
        """Pages of patients and series, and counts for each field, under a filter."""
        return self.catalog.browser

    def get(self, image: int) -> Hit:
        """Return a stored image's path, fields and thumbnail."""
        return self.catalog.images.hit(image)

    def series(self, image: int) -> list[Hit]:
        """Return all of an image's series, in anatomical order."""
        images = self.catalog.images
        with self.catalog.read():
            return [each.as_hit() for each in images.in_series(images.get(image).series)]

    def case(self, image: int) -> Case:
        """Return an image's study: its series, report, lesions, notes and the patient's rest."""
        return self.catalog.cases.get(image)

    def find_cases(
        self, *, accession: str | None = None, study_uid: str | None = None
    ) -> list[Hit]:
        """Return an image of each case that has an accession number, or a study's UID."""
        from likecase.search.named_cases import find_cases

        return find_cases(self.catalog, accession, study_uid)

    def original(self, image: int) -> Image:
        """Read a stored image's real pixels. Raises ReadError if they are gone or have changed."""
        [original] = self.originals([image])
        return original

    def originals(self, ids: Sequence[int]) -> Iterator[Image]:
        """Like `original` for each, but a file is opened once for a run of its frames."""
        from likecase.workers.originals import read_originals

        return read_originals(self.workers, self.catalog.images.fetch(list(ids)))

    # Labels and regions

    def label(
        self, targets: Targets, values: Mapping[str, object], *, where: Where | None = None
    ) -> int:
        """Set fields on images, and return on how many. A value of None takes a label back."""
        with self.catalog.write():
            found = find_images(self.catalog, targets, where).tolist()
            self.catalog.edits.label(found, values)
        return len(found)

    @property
    def hierarchy(self) -> Hierarchy:
        """The classes that the `class` field and regions' labels are chosen from."""
        return self.catalog.hierarchy

    def load_hierarchy(self, path: Source) -> None:
        """Replace the classes by those of a text file, one a line. Images keep theirs."""
        self.catalog.set_hierarchy(Hierarchy.load(absolute(path)))

    @property
    def collections(self) -> Collections:
        """Named sets of cases, with notes."""
        return self.catalog.collections

    def regions(self, targets: Targets = None, *, where: Where | None = None) -> list[Region]:
        """Return the regions of the images among the targets that pass a filter."""
        with self.catalog.read():
            images = find_images(self.catalog, targets, where)
            return self.catalog.regions.on(images, only=self.catalog.filters.regions_passing(where))

    def region(self, region: int) -> Region:
        """Return the region that has this id."""
        return self.catalog.regions.get(region)

    def outline_at(self, query: Query | Example, x: int, y: int) -> Region:
        """Return an outline of the structure at a pixel, without storing it."""
        from likecase.search.preview import outline_at

        return outline_at(self.context, query, x, y)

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

        return self._drawn(
            draw(self.catalog, image, drawn_mask(self.context, image, mask, box), label)
        )

    def redraw_region(
        self, region: int, *, mask: Source | Pixels | None = None, box: Box | None = None
    ) -> Region:
        """Give a region another outline. It keeps its label, and gets a new id."""
        from likecase.regions.edit import redraw

        outline = drawn_mask(self.context, self.region(region).image, mask, box)
        return self._drawn(redraw(self.catalog, region, outline))

    def label_region(self, region: int, label: str | None) -> Region:
        """Give a region a label, or with None take it away."""
        from likecase.regions.edit import relabel

        relabel(self.catalog, region, label)
        return self.region(region)

    def delete_region(self, region: int) -> None:
        """Delete a region. The mask that it came from does not bring it back."""
        from likecase.regions.edit import discard

        discard(self.catalog, region)

    def remember_region(self, region: int) -> Callable[[], Region]:
        """Return a function that stores a region again as it is now, to undo deleting it."""
        from likecase.regions.edit import record_of, restore

        image, record = record_of(self.catalog, region)
        return lambda: self._drawn(restore(self.catalog, image, record))

    def restore_region(self, region: int) -> Region:
        """Bring back a region that was deleted or redrawn, under a new id."""
        from likecase.regions.edit import restore_deleted

        return self._drawn(restore_deleted(self.catalog, region))

    def segment(
        self,
        targets: Targets = None,
        *,
        where: Where | None = None,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Report:
        """Find automatic regions, sparing images where a person has corrected them."""
        from likecase.regions.segment import segment_images

        ids = find_images(self.catalog, targets, where)
        return segment_images(self.catalog, self.workers, ids, on_progress)

    # The edit log

    @contextmanager
    def acting_as(self, user: str) -> Iterator[None]:
        """Have this thread edit, and see private collections, as a user and not as the account."""
        token = acting_user.set(user)
        try:
            yield
        finally:
            acting_user.reset(token)

    def history(
        self, targets: Targets = None, *, user: str | None = None, limit: int = 100
    ) -> list[Edit]:
        """Return who changed which labels, regions and notes, and when; the latest first."""
        with self.catalog.read():
            ids = None if targets is None else find_images(self.catalog, targets, None)
            return self.catalog.edits.latest(images=ids, user=user, limit=limit)

    def undo(self, edit: int | None = None) -> Edit:
        """Take back an edit, by default the user's last. Undo the edit returned, to redo."""
        from likecase.upkeep.undo import undo

        undoing = undo(self.catalog, edit)
        self._close_up([c.after["id"] for c in undoing.changes if c.kind == "region" and c.after])
        return undoing

    # Upkeep

    def reencode(
        self,
        encoder: str | None = None,
        *,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Reencoded:
        """Bring the descriptors up to date, or make another encoder's. All ids and work stay.

        The archive can be searched meanwhile, and a run that was stopped resumes.
        """
        from likecase.search.learning.fit import learn_again
        from likecase.upkeep.reencode import reencode

        result = reencode(self.catalog, self.workers, encoder, on_progress)
        self._pipeline.join_rows()  # Headers that were read again may hold new keys.
        learn_again(self.catalog)
        return result

    def export(self, folder: Source, *, where: Where | None = None, parquet: bool = False) -> Path:
        """Write fields, vectors, masks and collections to a new folder; return its case table."""
        from likecase.upkeep.export import export

        ids = find_images(self.catalog, None, where)
        return export(self.catalog, absolute(folder), ids, parquet=parquet)

    def publish(
        self,
        collection: str | int,
        folder: Source | None,
        *,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        confirm: Callable[[TeachingSet], bool] = lambda _: True,
    ) -> TeachingSet:
        """Write a collection as a teaching set without identifiers, and return what it holds.

        The safe fields go out, with `include` and without `exclude`. Nothing is written without a
        `folder`, or unless `confirm` agrees to what it is shown.
        """
        from likecase.publishing.writing import publish

        return publish(self.catalog, self.workers, collection, folder, include, exclude, confirm)

    def clear_burned_in(
        self,
        image: int,
        *,
        blank: Sequence[Sequence[float]] | None = None,
        passed: bool | None = None,
    ) -> None:
        """Set the boxes that `publish` blanks in an image's series, or whether it is passed."""
        from likecase.publishing.review import clear_burned_in

        clear_burned_in(self.catalog, image, blank, passed)

    def check(self, *, moved: tuple[Source, Source] | None = None) -> Checkup:
        """Verify the archive and repair what is derived. `moved` re-points (old, new) folders."""
        from likecase.upkeep.check import check

        return check(self.catalog, self.workers, moved=moved)

    def backup(self, folder: Source) -> Path:
        """Copy the archive to a new folder, safely even while it is being written."""
        from likecase.store.maintenance import back_up

        return back_up(self.catalog, absolute(folder))

    @cached_property
    def _pipeline(self) -> Pipeline:
        from likecase.ingest.pipeline import Pipeline

        return Pipeline(self.catalog, self._encoder, self.workers)

    def _drawn(self, region: int) -> Region:
        self._close_up([region])
        return self.region(region)

    def _close_up(self, regions: list[int]) -> None:
        """Describe and measure regions from their originals, if those can be read."""
        from likecase.regions.close_ups import close_up_regions

        close_up_regions(self.catalog, self.workers, self._encoder.load, regions)
