"""Choose an archive's encoder, and load it."""

from collections.abc import Callable
from functools import partial

from likecase.errors import ArchiveError
from likecase.features.encoder import DEFAULT, Encoder, load_encoder
from likecase.store.catalog import Catalog


class EncoderChoice:
    def __init__(self, catalog: Catalog, wanted: str | None) -> None:
        self._catalog = catalog
        self._wanted = wanted
        if wanted and self.name != wanted:
            raise ArchiveError(f"{catalog.db.folder} was made with {self.name}, not {wanted}")

    @property
    def name(self) -> str:
        """What the catalog records, or will with its first image."""
        return self._catalog.encoder_name or self._wanted or DEFAULT

    def load(self) -> Encoder:
        return self.loader()()

    def loader(self) -> Callable[[], Encoder]:
        """Return a function that loads the encoder, and can be pickled for another machine."""
        return partial(load_encoder, self.name)
