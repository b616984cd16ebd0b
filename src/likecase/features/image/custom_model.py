"""An encoder made of a model that the user brings, and the record that pins it."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from likecase.errors import EncoderError, LikecaseError
from likecase.features.backbones import Device
from likecase.features.backbones.kinds import KINDS, kind_named
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import SquareBackbone
from likecase.features.image.calibration import calibrate, dead_leaves
from likecase.features.image.encoder import Encoder
from likecase.features.image.projection import Projection
from likecase.wording import needs_extra

CALIBRATION_PICTURES = 96


@dataclass(frozen=True)
class CustomModel:
    """Where a model's files are, and what they hold."""

    kind: str
    source: str
    revision: str | None
    files: tuple[str, ...]
    sha256: str

    @classmethod
    def of(cls, files: ModelFiles) -> "CustomModel":
        if not files.is_local and not files.cached_only:
            with suppress(EncoderError):  # A model that is wholly cached needs no connection.
                return cls.of(replace(files, cached_only=True))
        with _explained(files.source):
            for kind in KINDS:
                if names := tuple(kind_named(kind).recognise(files)):
                    digest = _digest(_paths(files, names))
                    return cls(kind, files.source, files.revision, names, digest)
        raise EncoderError(f"{files.source} holds no transformers, timm or OpenCLIP model")

    @classmethod
    def from_json(cls, text: str) -> "CustomModel":
        stored = json.loads(text)
        return cls(**stored | {"files": tuple(stored["files"])})

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def name(self) -> str:
        short = Path(self.source).name.encode(errors="replace").decode()
        return f"{short}@{self.sha256[:12]}"

    def load(self, device: Device = "cpu") -> SquareBackbone:
        with self.verified() as paths:
            return kind_named(self.kind).load(paths, device)

    @contextmanager
    def verified(self) -> Iterator[dict[str, Path]]:
        """Yield the files, if they are unchanged, and explain any error in loading them."""
        with _explained(self.source):
            paths = _paths(ModelFiles(self.source, self.revision), self.files)
            if _digest(paths) != self.sha256:
                raise EncoderError(
                    f"{self.source} has changed since this archive was made with it; "
                    "put the old one back, or make a new archive"
                )
            yield paths


@dataclass(frozen=True)
class Recipe:
    """All that it takes to build the same encoder again, here or on another machine."""

    model: CustomModel
    preprocessing: str
    """As JSON."""
    projection: bytes | None
    """None for a model without patch tokens."""

    def load(self, device: Device = "cpu") -> Encoder:
        backbone = self.model.load(device)
        if _described(backbone) != self.preprocessing:
            raise EncoderError(
                f"this archive was made with the preprocessing {self.preprocessing}, "
                f"but {self.model.source} now asks for {_described(backbone)}"
            )
        return self.encoder_of(backbone)

    def encoder_of(self, backbone: SquareBackbone) -> Encoder:
        projection = None if self.projection is None else Projection.unpack(self.projection)
        return Encoder(backbone, projection, self.load)


def fit(model: CustomModel) -> tuple[Recipe, int]:
    """Try a model out and fix its projection. Return the recipe, and the width of its vectors."""
    backbone = model.load()
    picture = dead_leaves(np.random.default_rng(1))
    with _explained(model.source):
        [tokens] = backbone.tokens([picture])
        given = backbone.preprocessing.apply(picture)[np.newaxis]
        twice = zip(backbone.network(given)[0], backbone.network(given)[0], strict=True)
        if any(np.linalg.norm(a - b) > 1e-3 * np.linalg.norm(b) for a, b in twice):
            raise EncoderError(f"{model.source} gives another result each time for one picture")
        projection = None
        if tokens.values is not None:
            projection = calibrate(backbone, pictures=CALIBRATION_PICTURES).pack()
        recipe = Recipe(model, _described(backbone), projection)
        [encoding] = recipe.encoder_of(backbone).encode([picture])
    if not (np.isfinite(encoding.vector).all() and encoding.vector.any()):
        raise EncoderError(f"{model.source} gives no usable vector for a picture")
    return recipe, len(encoding.vector)


def _described(backbone: SquareBackbone) -> str:
    return json.dumps(asdict(backbone.preprocessing))


def _paths(files: ModelFiles, names: Sequence[str]) -> dict[str, Path]:
    paths = {}
    for name in names:
        if (path := files.find(name)) is None:
            raise EncoderError(
                f"the encoder's file {name} is missing ({files.source}); "
                "if it has moved, name its new place as the encoder"
            )
        paths[name] = path
    return paths


def _digest(paths: Mapping[str, Path]) -> str:
    digest = hashlib.sha256()
    for path in paths.values():
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except LikecaseError:
        raise
    except ModuleNotFoundError as error:
        raise EncoderError(needs_extra(f"{error.name} is missing, so {source}", "torch")) from error
    except Exception as error:  # Each framework refuses a bad model in ways of its own.
        raise EncoderError(f"cannot use {source} as an encoder: {error}") from error
