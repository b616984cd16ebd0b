"""Images that the archive has not met, held back inside a write so that they go in together."""

from collections.abc import Callable, Iterable

from likecase.features.extract import REVISION
from likecase.records import Encoding
from likecase.store.catalog import Catalog
from likecase.store.filing import NewImage

MOST = 256


class Newcomers:
    """Inserting one image takes some fifty statements, and so does inserting hundreds."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._images: list[tuple[NewImage, Encoding]] = []
        self._marks: set[object] = set()
        self._then: list[Callable[[], None]] = []

    def include(self, marks: Iterable[object]) -> bool:
        """Tell whether any that wait have one of these digests or UIDs."""
        return not self._marks.isdisjoint(marks)

    def add(self, images: Iterable[tuple[NewImage, Encoding]], marks: Iterable[object]) -> None:
        self._images += images
        self._marks.update(marks)
        if len(self._images) >= MOST:
            self.insert()

    def then(self, call: Callable[[], None]) -> None:
        """Call something once those that wait are in."""
        if self._images:
            self._then.append(call)
        else:
            call()

    def insert(self) -> None:
        waiting, calls = self._images, self._then
        self._images, self._marks, self._then = [], set(), []
        if waiting:
            images, encodings = zip(*waiting, strict=True)
            ids = self._catalog.filing.insert(images)
            by_id = dict(zip(ids, encodings, strict=True))
            self._catalog.descriptors.put_images(by_id, revision=REVISION)
        for call in calls:
            call()
