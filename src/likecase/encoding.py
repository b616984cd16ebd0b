"""Choose an archive's encoder, record it, and load it."""

from collections.abc import Callable
from functools import partial
from threading import Lock

from likecase.errors import ArchiveError, EncoderError
from likecase.features.image.encoder import DEFAULT, PRESETS, Encoder, load_encoder, preset_named
from likecase.features.image.projection import VECTOR_DIMENSIONS
from likecase.store.catalog import Catalog

MODEL, PREPROCESSING, PROJECTION = "encoder model", "encoder preprocessing", "encoder projection"
"""The settings that pin a brought model. A preset's name alone pins all three."""


class EncoderChoice:
    def __init__(self, catalog: Catalog, wanted: str | None) -> None:
        """Record `wanted` in a new archive. An old one must already have it."""
        self._catalog = catalog
        self._db = catalog.db
        self._loaded: dict[str, Encoder] = {}
        self._loading = Lock()
        if not wanted or wanted == catalog.encoder_name:
            return
        if preset := preset_named(wanted):
            self._choose_preset(preset.name)
        else:
            self._choose_model(wanted)

    @property
    def name(self) -> str:
        """What the catalog records, or will with its first image."""
        return self._catalog.encoder_name or DEFAULT

    def load(self) -> Encoder:
        with self._loading:
            if (name := self.name) not in self._loaded:
                self._loaded[name] = self.loader()()
            return self._loaded[name]

    def loader(self) -> Callable[[], Encoder]:
        """Return a function that loads the encoder, and can be pickled for another machine."""
        if (recorded := self._db.setting(MODEL)) is None:
            return partial(load_encoder, self.name)
        from likecase.features.image.custom_model import CustomModel, Recipe

        settings = map(self._db.setting, (PREPROCESSING, PROJECTION))
        return Recipe(CustomModel.from_json(recorded), *settings).load

    def _choose_preset(self, name: str) -> None:
        if self._catalog.encoder_name is None:
            with self._db.write():
                self._catalog.claim(name, dimensions=VECTOR_DIMENSIONS, vector_type="<f2")
        elif self.name != name:
            raise self._refusal(name)

    def _choose_model(self, wanted: str) -> None:
        from likecase.features.backbones.model_files import ModelFiles
        from likecase.features.image.custom_model import CustomModel, fit

        if (files := ModelFiles.named(wanted)) is None:
            raise EncoderError(
                f"there is no encoder {wanted}: give {', '.join(PRESETS)}, the path of an ONNX "
                "file or a model's folder, or a name on Hugging Face such as timm/resnet18.a1_in1k"
            )
        if self._catalog.encoder_name is None:
            recipe, dimensions = fit(CustomModel.of(files))
            with self._db.write():
                self._catalog.claim(recipe.model.name, dimensions=dimensions, vector_type="<f2")
                if self._db.setting(MODEL) is None:  # Or another process has just fitted it too.
                    self._db.set(MODEL, recipe.model.as_json())
                    self._db.set(PREPROCESSING, recipe.preprocessing)
                    self._db.set(PROJECTION, recipe.projection)
            return
        recorded = self._db.setting(MODEL)
        held = CustomModel.from_json(recorded) if recorded else None
        if held is None or not (files.is_local or files.source == held.source):
            raise self._refusal(wanted)
        if files.is_local:
            model = CustomModel.of(files)
            if model.sha256 != held.sha256:
                raise self._refusal(model.name)
            if model != held:  # The same files, in another place.
                with self._db.write():
                    self._db.set(MODEL, model.as_json())

    def _refusal(self, wanted: str) -> ArchiveError:
        return ArchiveError(
            f"{self._db.folder} was made with the encoder {self.name}, not {wanted}; "
            "vectors of two encoders cannot be compared, so use another archive"
        )
