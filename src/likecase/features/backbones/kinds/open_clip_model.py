"""The image tower of an OpenCLIP model."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import Preprocessing, SquareBackbone

CONFIG = "open_clip_config.json"
WEIGHTS = "open_clip_model.safetensors", "open_clip_pytorch_model.bin"
NO_TEXT = {"layers": 1, "width": 8, "heads": 1, "vocab_size": 1}
"""Stands in for the text tower, which is never run, and may name another model to download."""


def recognise(files: ModelFiles) -> list[str]:
    return [CONFIG, files.weights(*WEIGHTS)] if files.find(CONFIG) else []


def load(paths: Mapping[str, Path]) -> SquareBackbone:
    import open_clip
    import torch
    from safetensors.torch import load_file

    from likecase.features.backbones.pytorch import network_of

    config = json.loads(paths[CONFIG].read_bytes())
    model, stated = config["model_cfg"], config.get("preprocess_cfg", {})
    vision = model["vision_cfg"] | {"timm_model_pretrained": False}
    quick_gelu = model.get("quick_gelu", False)
    tower = open_clip.CLIP(model["embed_dim"], vision, NO_TEXT, quick_gelu=quick_gelu).visual
    if WEIGHTS[0] in paths:
        weights = load_file(paths[WEIGHTS[0]])
    else:
        weights = torch.load(paths[WEIGHTS[1]], map_location="cpu", weights_only=True)
    own = [name for name in weights if name.startswith("visual.")]
    tower.load_state_dict({name.removeprefix("visual."): weights[name] for name in own})
    preprocessing = Preprocessing(
        vision.get("image_size", Preprocessing.side),
        stated.get("mean", open_clip.OPENAI_DATASET_MEAN),
        stated.get("std", open_clip.OPENAI_DATASET_STD),
    )
    return SquareBackbone(preprocessing, network_of(tower, _forward))


def _forward(tower: Any, batch: Any) -> list[Any]:
    outputs = tower.forward_intermediates(batch, indices=1, normalize_intermediates=True)
    return [outputs["image_intermediates"][-1], outputs["image_features"]]
