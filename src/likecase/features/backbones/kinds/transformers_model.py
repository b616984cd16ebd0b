"""A vision model of the transformers library, or the two halves of one like CLIP."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from likecase.errors import EncoderError
from likecase.features.backbones import Device
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import Preprocessing, SquareBackbone

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
WEIGHTS = "model.safetensors", "pytorch_model.bin"


def recognise(files: ModelFiles) -> list[str]:
    if "model_type" not in files.settings(CONFIG):
        return []
    if not files.find(PREPROCESSOR):
        raise EncoderError(f"{files.source} has no {PREPROCESSOR}; is it a model of images?")
    return [CONFIG, PREPROCESSOR, files.weights(*WEIGHTS)]


def _pretrained(paths: Mapping[str, Path]) -> tuple[Any, list[str]]:
    """Return the whole model, and the names of the pooler's weights if it lacks them."""
    from transformers import AutoModel, logging

    logging.set_verbosity_error()  # It lists a classifier's unused head at every search.
    logging.disable_progress_bar()
    model, loading = AutoModel.from_pretrained(
        paths[CONFIG].parent,
        local_files_only=True,
        trust_remote_code=False,
        use_safetensors=WEIGHTS[0] in paths,
        output_loading_info=True,
    )
    # What a checkpoint lacks is filled at random. A classifier lacks only the pooler.
    missing = sorted(loading["missing_keys"])
    if needed := [name for name in missing if "pooler" not in name]:
        raise EncoderError(f"{paths[CONFIG].parent} lacks weights, such as {needed[0]}")
    return model, missing


def load(paths: Mapping[str, Path], device: Device) -> SquareBackbone:
    from likecase.features.backbones.pytorch import network_of

    model, missing = _pretrained(paths)

    def forward(model: Any, batch: Any) -> list[Any]:
        outputs = getattr(model, "vision_model", model)(pixel_values=batch)
        if missing or (pooled := outputs.get("pooler_output")) is None:
            return [outputs.last_hidden_state]
        project = getattr(model, "visual_projection", lambda same: same)
        return [outputs.last_hidden_state, project(pooled)]

    stated = json.loads(paths[PREPROCESSOR].read_bytes())
    channels = getattr(model.config, "num_channels", 3)
    return SquareBackbone(_preprocessing(stated, channels), network_of(model, forward, device))


def has_text(files: ModelFiles) -> bool:
    return {"text_config", "vision_config"} <= files.settings(CONFIG).keys()


def load_text(files: ModelFiles, paths: Mapping[str, Path]) -> Callable[[str], Any]:
    import torch
    from transformers import PreTrainedTokenizerFast

    if (path := files.find(TOKENIZER)) is None:
        raise EncoderError(f"{files.source} has no {TOKENIZER}, which words need")
    pad = files.settings(TOKENIZER_CONFIG).get("pad_token")
    pad = pad["content"] if isinstance(pad, dict) else pad
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(path), pad_token=pad)
    model = _pretrained(paths)[0].float().eval().requires_grad_(False)
    tower, project = model.text_model, getattr(model, "text_projection", lambda same: same)
    length = model.config.text_config.max_position_embeddings

    def embed(text: str) -> Any:
        # SigLIP reads its last position, and was trained with padding and without a mask.
        ids = tokenizer([text], padding="max_length", truncation=True, max_length=length)
        return project(tower(input_ids=torch.tensor(ids["input_ids"])).pooler_output)[0]

    return embed


def _preprocessing(stated: Mapping[str, Any], channels: int) -> Preprocessing:
    usual = Preprocessing()
    cropped = stated.get("do_center_crop", True) and stated.get("crop_size")
    size = cropped or stated.get("size") or usual.side
    side = size.get("height") or size["shortest_edge"] if isinstance(size, dict) else size
    mean, deviation = stated.get("image_mean", usual.mean), stated.get("image_std", usual.deviation)
    if not stated.get("do_normalize", True):
        mean, deviation = 0, 1
    gain = 255 * (stated.get("rescale_factor", 1 / 255) if stated.get("do_rescale", True) else 1)
    return Preprocessing(side, *(list(np.resize(x, channels) / gain) for x in (mean, deviation)))
