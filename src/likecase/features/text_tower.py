"""The text half of a model like CLIP or SigLIP, whose vectors are comparable with its images'."""

from collections.abc import Callable
from functools import lru_cache
from threading import Lock
from typing import Any

from likecase.arrays import Floats, unit
from likecase.errors import QueryError
from likecase.features.backbones.kinds import TextKind, kind_named
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.image.custom_model import CustomModel


class TextTower:
    """It is loaded when words are first asked for, so a search by an image never waits for it."""

    def __init__(self, model: CustomModel, kind: TextKind, files: ModelFiles) -> None:
        self._model, self._kind, self._files = model, kind, files
        self._network: Callable[[str], Any] | None = None
        self._lock = Lock()

    def embed(self, text: str) -> Floats:
        """Return the unit vector of some words. Those past the model's length are left out."""
        if not (isinstance(text, str) and text.strip()):
            raise QueryError(f"expected words to search for, but got {text!r}")
        with self._lock:
            if self._network is None:
                with self._model.verified() as paths:
                    self._network = self._kind.load_text(self._files, paths)
            return unit(self._network(text.encode(errors="replace").decode()).detach().numpy())


@lru_cache(2)
def text_tower(record: str) -> TextTower | None:
    """Return the text tower of a `CustomModel`, given as JSON, if it has one."""
    model = CustomModel.from_json(record)
    kind, files = kind_named(model.kind), ModelFiles(model.source, model.revision)
    if isinstance(kind, TextKind) and kind.has_text(files):
        return TextTower(model, kind, files)
    return None
