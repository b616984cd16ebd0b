"""The kinds of model that a user can bring. A new kind is one module here, and its name below."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import SquareBackbone

KINDS = ("onnx_file", "open_clip_model", "timm_model", "transformers_model")
"""In the order they are tried. Each imports its framework only in `load`."""


class ModelKind(Protocol):
    def recognise(self, files: ModelFiles) -> list[str]:
        """Return the names of all files that decide the vectors, or none for another kind."""

    def load(self, paths: Mapping[str, Path]) -> SquareBackbone:
        """Build the backbone from those files, in that order, and from nothing else."""


def kind_named(name: str) -> ModelKind:
    return cast(ModelKind, import_module(f"{__name__}.{name}"))
