"""A model's files, on disk or on the Hugging Face hub."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from likecase.errors import EncoderError

HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
ALLOW_PICKLE = "LIKECASE_ALLOW_PICKLE"
HUB_SECONDS = 30


@dataclass
class ModelFiles:
    """Finds one model's files, and downloads those of the hub as they are needed."""

    source: str
    """An absolute path, or a name on the hub."""
    revision: str | None = None
    """The hub's commit. The first file that is found pins it."""
    cached_only: bool = False

    @classmethod
    def named(cls, given: str) -> "ModelFiles | None":
        path = os.path.expanduser(given)
        if os.path.exists(path):
            return cls(os.path.abspath(path))
        return cls(given) if HUB_NAME.fullmatch(given) and not given.endswith(".onnx") else None

    @property
    def is_local(self) -> bool:
        return os.path.isabs(self.source)

    def find(self, name: str) -> Path | None:
        """Return one of the model's files. The hub is asked only for what is not yet cached."""
        if self.is_local:
            source = Path(self.source)
            path = (source if source.is_dir() else source.parent) / name
            return path if path.is_file() else None
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        found = try_to_load_from_cache(self.source, name, revision=self.revision)
        try:
            if not isinstance(found, str) and not self.cached_only and name in self._on_the_hub:
                found = hf_hub_download(self.source, name, revision=self.revision)
        except Exception as error:  # Its HTTP library's errors have no common base with its own.
            raise EncoderError(
                f"{self.source} is not a file or folder, and cannot be downloaded from Hugging "
                f"Face ({type(error).__name__})"
            ) from error
        if not isinstance(found, str):
            return None
        self.revision = Path(found).parent.name
        return Path(found)

    def settings(self, name: str) -> dict[str, Any]:
        """Return what a JSON file holds, or nothing if there is no such file."""
        path = self.find(name)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (OSError, ValueError, TypeError) as error:
            raise EncoderError(f"cannot read {path}: {error}") from error

    def weights(self, safetensors: str, pickle: str) -> str:
        """Return the name of the file of weights that may be loaded."""
        if self.find(safetensors):
            return safetensors
        if os.environ.get(ALLOW_PICKLE) == "1" and self.find(pickle):
            return pickle
        raise EncoderError(
            f"{self.source} has no {safetensors}. Weights in a {pickle} are a pickle, which can "
            f"run code; if it has those and you trust its publisher, set {ALLOW_PICKLE}=1"
        )

    @cached_property
    def _on_the_hub(self) -> set[str]:
        from huggingface_hub import model_info

        listing = model_info(self.source, revision=self.revision, timeout=HUB_SECONDS)
        return {file.rfilename for file in listing.siblings or ()}
