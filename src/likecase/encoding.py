"""Choose an archive's encoder, record it, and load it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING

from likecase.arrays import Floats
from likecase.errors import ArchiveError, EncoderError
from likecase.features.image.encoder import DEFAULT, PRESETS, Encoder, load_encoder, preset_named
from likecase.features.image.projection import VECTOR_DIMENSIONS
from likecase.store.catalog import Catalog
from likecase.store.descriptors import EncoderRecord

if TYPE_CHECKING:
    from likecase.features.backbones.model_files import ModelFiles
    from likecase.features.text_tower import TextTower


class EncoderChoice:
    """The encoder that an archive's searches use, even if it is re-encoded meanwhile."""

    def __init__(self, catalog: Catalog, wanted: str | None) -> None:
        """Record `wanted` in a new archive. An old one must already have it."""
        self._catalog = catalog
        self._loaded: tuple[str, Encoder] | None = None
        self._loading = Lock()
        if not wanted:
            return
        held = catalog.descriptors.encoder
        record = recognised(wanted, held) if held else describe_encoder(wanted)
        if record is None:
            raise ArchiveError(
                f"{catalog.folder} was made with the encoder {self.name}, not {wanted}; vectors of "
                "two encoders cannot be compared, so run `likecase reencode` or use another archive"
            )
        if record != held:
            with catalog.write():
                catalog.descriptors.claim(record)
                if held:  # The same files, in another place.
                    catalog.descriptors.record(record)

    @property
    def name(self) -> str:
        """What the catalog records, or will with its first image."""
        return self._catalog.descriptors.name or DEFAULT

    @property
    def is_default(self) -> bool:
        """Only then is it known how far apart things are that have nothing in common."""
        return self.name == DEFAULT

    @property
    def has_text_tower(self) -> bool:
        """Whether the encoder can turn words into vectors like those of images."""
        return self._text_tower is not None

    def embed_text(self, text: str) -> Floats:
        """Return the unit vector of some words. The encoder must have a text tower."""
        tower = self._text_tower
        assert tower is not None
        return tower.embed(text)

    @property
    def _text_tower(self) -> "TextTower | None":
        record = self._catalog.descriptors.encoder
        if record is None or record.model is None:
            return None
        from likecase.features.text_tower import text_tower

        return text_tower(record.model)

    def load(self) -> Encoder:
        with self._loading, self._catalog.read():
            if self._loaded is None or self._loaded[0] != self.name:
                self._loaded = self.name, loader_of(self._catalog.descriptors.encoder)()
            return self._loaded[1]


def loader_of(record: EncoderRecord | None) -> Callable[[], Encoder]:
    """Return a function that loads an encoder, and can be pickled for another machine."""
    if record is None or record.model is None:
        return partial(load_encoder, record.name if record else DEFAULT)
    from likecase.features.image.custom_model import CustomModel, Recipe

    model = CustomModel.from_json(record.model)
    return Recipe(model, record.preprocessing or "", record.projection).load


def describe_encoder(wanted: str) -> EncoderRecord:
    """Return the record of a preset, or try out a custom model and fit its projection."""
    if preset := preset_named(wanted):
        return EncoderRecord(preset.name, VECTOR_DIMENSIONS)
    from likecase.features.image.custom_model import CustomModel, fit

    recipe, dimensions = fit(CustomModel.of(_model_files(wanted)))
    pinned = recipe.model.as_json(), recipe.preprocessing, recipe.projection
    return EncoderRecord(recipe.model.name, dimensions, "<f2", *pinned)


def recognised(wanted: str, held: EncoderRecord) -> EncoderRecord | None:
    """Return the `held` record if `wanted` names the same encoder, with its files' new path."""
    if wanted == held.name:
        return held
    if preset := preset_named(wanted):
        return held if preset.name == held.name else None
    from likecase.features.image.custom_model import CustomModel

    files = _model_files(wanted)
    if held.model is None:
        return None
    recorded = CustomModel.from_json(held.model)
    if not files.is_local:
        return held if files.source == recorded.source else None
    model = CustomModel.of(files)
    return replace(held, model=model.as_json()) if model.sha256 == recorded.sha256 else None


def _model_files(wanted: str) -> "ModelFiles":
    from likecase.features.backbones.model_files import ModelFiles

    if (files := ModelFiles.named(wanted)) is None:
        raise EncoderError(
            f"there is no encoder {wanted}: give {', '.join(PRESETS)}, the path of an ONNX "
            "file or a model's folder, or a name on Hugging Face such as timm/resnet18.a1_in1k"
        )
    return files
