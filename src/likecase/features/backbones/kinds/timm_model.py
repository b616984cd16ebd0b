"""A model of the timm library."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from likecase.features.backbones import Device
from likecase.features.backbones.model_files import ModelFiles
from likecase.features.backbones.square import Preprocessing, SquareBackbone

CONFIG = "config.json"


def recognise(files: ModelFiles) -> list[str]:
    if "architecture" not in files.settings(CONFIG):
        return []
    return [CONFIG, files.weights("model.safetensors", "pytorch_model.bin")]


def load(paths: Mapping[str, Path], device: Device) -> SquareBackbone:
    import timm

    from likecase.features.backbones.pytorch import network_of

    model = timm.create_model(f"local-dir:{paths[CONFIG].parent}", pretrained=True)
    stated: Any = model.pretrained_cfg
    preprocessing = Preprocessing(stated["input_size"][-1], stated["mean"], stated["std"])
    return SquareBackbone(preprocessing, network_of(model, _forward, device))


def _forward(model: Any, batch: Any) -> list[Any]:
    features = model.forward_features(batch)
    return [features, model.forward_head(features, pre_logits=True)]
