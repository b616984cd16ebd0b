"""The image tower of an OpenCLIP model, and its text tower where that is OpenCLIP's own."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from likecase.features.backbones import Device
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import Preprocessing, SquareBackbone

CONFIG = "open_clip_config.json"
WEIGHTS = "open_clip_model.safetensors", "open_clip_pytorch_model.bin"
NO_TEXT = {"layers": 1, "width": 8, "heads": 1, "vocab_size": 1}
"""Stands in for the text tower, which may name another model to download."""
NO_VISION = {"layers": 1, "width": 64, "patch_size": 8, "image_size": 8}


def recognise(files: ModelFiles) -> list[str]:
    return [CONFIG, files.weights(*WEIGHTS)] if files.find(CONFIG) else []


def load(paths: Mapping[str, Path], device: Device) -> SquareBackbone:
    import open_clip

    from likecase.features.backbones.pytorch import network_of

    config = json.loads(paths[CONFIG].read_bytes())
    model, stated = config["model_cfg"], config.get("preprocess_cfg", {})
    vision = model["vision_cfg"] | {"timm_model_pretrained": False}
    quick_gelu = model.get("quick_gelu", False)
    tower = open_clip.CLIP(model["embed_dim"], vision, NO_TEXT, quick_gelu=quick_gelu).visual
    weights = _weights(paths)
    own = [name for name in weights if name.startswith("visual.")]
    tower.load_state_dict({name.removeprefix("visual."): weights[name] for name in own})
    preprocessing = Preprocessing(
        vision.get("image_size", Preprocessing.side),
        stated.get("mean", open_clip.OPENAI_DATASET_MEAN),
        stated.get("std", open_clip.OPENAI_DATASET_STD),
    )
    return SquareBackbone(preprocessing, network_of(tower, _forward, device))


def has_text(files: ModelFiles) -> bool:
    """Tell whether the model's own files hold its text tower.

    A tower or a tokenizer that is named for another model would have to be fetched too.
    """
    model = files.settings(CONFIG).get("model_cfg", {})
    text = model.get("text_cfg", {})
    return bool(text) and not model.get("custom_text") and not any("hf_" in key for key in text)


def load_text(files: ModelFiles, paths: Mapping[str, Path]) -> Callable[[str], Any]:
    import open_clip

    stated = files.settings(CONFIG)["model_cfg"]
    quick_gelu = stated.get("quick_gelu", False)
    model = open_clip.CLIP(stated["embed_dim"], NO_VISION, stated["text_cfg"], quick_gelu)
    model.visual = None
    own = {name: each for name, each in _weights(paths).items() if not name.startswith("visual.")}
    model.load_state_dict(own)
    model.eval().requires_grad_(False)
    return lambda text: model.encode_text(open_clip.tokenize([text], model.context_length))[0]


def _weights(paths: Mapping[str, Path]) -> Any:
    import torch
    from safetensors.torch import load_file

    if WEIGHTS[0] in paths:
        return load_file(paths[WEIGHTS[0]])
    return torch.load(paths[WEIGHTS[1]], map_location="cpu", weights_only=True)


def _forward(tower: Any, batch: Any) -> list[Any]:
    outputs = tower.forward_intermediates(batch, indices=1, normalize_intermediates=True)
    return [outputs["image_intermediates"][-1], outputs["image_features"]]
