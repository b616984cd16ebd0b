"""The text half of a model like CLIP or SigLIP, whose vectors are comparable with its images'."""

from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

from likecase.arrays import Floats, unit
from likecase.errors import EncoderError, QueryError
from likecase.features.backbones.kinds.transformers_model import CONFIG, pretrained
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.image.custom_model import CustomModel

TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"


class TextTower:
    """It is loaded when words are first asked for, so a search by an image never waits for it."""

    def __init__(self, model: CustomModel) -> None:
        self._model, self._lock = model, Lock()

    def embed(self, text: str) -> Floats:
        """Return the unit vector of some words. Those past the model's length are left out."""
        if not (isinstance(text, str) and text.strip()):
            raise QueryError(f"expected words to search for, but got {text!r}")
        with self._lock:
            model, tokenizer = self._loaded
            import torch

            # SigLIP reads its last position, and was trained with padding and without a mask.
            length = model.config.text_config.max_position_embeddings
            ids = tokenizer([text], padding="max_length", truncation=True, max_length=length)
            with torch.inference_mode():
                pooled = model.text_model(input_ids=torch.tensor(ids["input_ids"])).pooler_output
                project = getattr(model, "text_projection", lambda same: same)
                return unit(project(pooled)[0].numpy())

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        files = ModelFiles(self._model.source, self._model.revision)
        with self._model.verified() as paths:
            from transformers import PreTrainedTokenizerFast

            if (path := files.find(TOKENIZER)) is None:
                raise EncoderError(f"{files.source} has no {TOKENIZER}, which words need")
            pad = files.settings(TOKENIZER_CONFIG).get("pad_token")
            pad = pad["content"] if isinstance(pad, dict) else pad
            tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(path), pad_token=pad)
            model = pretrained(paths)[0].float().eval()
        model.vision_model = None
        return model, tokenizer


@lru_cache(2)
def text_tower(record: str) -> TextTower | None:
    """Return the text tower of a `CustomModel`, given as JSON, if it has one."""
    model = CustomModel.from_json(record)
    if model.kind != "transformers_model":
        return None
    config = ModelFiles(model.source, model.revision).settings(CONFIG)
    return TextTower(model) if {"text_config", "vision_config"} <= config.keys() else None
