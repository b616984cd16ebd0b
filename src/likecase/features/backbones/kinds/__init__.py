"""The kinds of model that a user can bring. A new kind is one module here, and its name below."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast, runtime_checkable

from likecase.features.backbones import Device
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import SquareBackbone

KINDS = ("onnx_file", "open_clip_model", "timm_model", "transformers_model")
"""In the order they are tried. Each imports its framework only in `load`."""


class ModelKind(Protocol):
    """The functions that each module of this package has."""

    def recognise(self, files: ModelFiles) -> list[str]:
        """Return the names of all files that decide the vectors, or none for another kind."""

    def load(self, paths: Mapping[str, Path], device: Device) -> SquareBackbone:
        """Build the backbone from those files, in that order, and from nothing else."""


@runtime_checkable
class TextKind(Protocol):
    """A kind whose models may have a text tower too."""

    def has_text(self, files: ModelFiles) -> bool: ...

    def load_text(self, files: ModelFiles, paths: Mapping[str, Path]) -> Callable[[str], Any]:
        """Return a function from words to a tensor that is comparable with images' embeddings."""


def kind_named(name: str) -> ModelKind:
    return cast(ModelKind, import_module(f"{__name__}.{name}"))
