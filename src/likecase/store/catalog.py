"""An open archive: its database, its vectors, and the record of what made them."""

from pathlib import Path

from likecase.errors import ArchiveError
from likecase.store.database import Database
from likecase.store.vectors import VectorSet


class Catalog:
    def __init__(self, folder: Path, *, create: bool) -> None:
        self.db = Database(folder, create=create)
        self.image_vectors = VectorSet(self.db, "image")
        self.region_vectors = VectorSet(self.db, "region")
        self.vector_sets = self.image_vectors, self.region_vectors

    def __len__(self) -> int:
        return int(self.db.setting("images") or 0)

    @property
    def encoder_name(self) -> str | None:
        """None until the first vector is stored."""
        name: str | None = self.db.setting("encoder")
        return name

    def claim(self, encoder: str, *, dimensions: int, vector_type: str) -> None:
        """Record what makes this archive's vectors, or refuse to mix in another kind."""
        held = self.encoder_name, self.db.setting("dimensions")
        if held[0] is None:
            self.db.set("encoder", encoder)
            self.db.set("dimensions", dimensions)
            self.db.set("vector_type", vector_type)
        elif held != (encoder, dimensions):
            raise ArchiveError(
                f"{self.db.folder} holds {held[1]}-d {held[0]} vectors, which cannot be compared "
                f"with {dimensions}-d {encoder} ones; use another archive"
            )

    def maintain(self) -> None:
        """Bring the derived indexes up to date. Call it after writing, outside any transaction."""
        for vectors in self.vector_sets:
            vectors.maintain()

    def close(self) -> None:
        self.db.close()
        for vectors in self.vector_sets:
            vectors.forget()
