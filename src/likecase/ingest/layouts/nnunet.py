"""nnU-Net and the Medical Segmentation Decathlon: imagesTr and labelsTr, with dataset.json."""

import json
import re
from collections.abc import Iterator
from typing import Any

from likecase.ingest.layouts.folder import Folder, LayoutItem, reading
from likecase.records import Fields, TableRow

CHANNEL = re.compile(r"(.+)_([0-9]{4})")
SPLITS = {"Tr": "train", "Ts": "test", "Val": "val"}
MODALITIES = {"CT": "CT", "MR": "MR", "MRI": "MR", "PET": "PT"}


def rows(folder: Folder) -> Iterator[LayoutItem]:
    """Yield a row for each scan, with its mask, if the folder has imagesTr or imagesTs."""
    if not folder.child("imagesTr", "imagesTs"):
        return
    names: dict[str, str] = {}
    channels: dict[str, str] = {}
    folds: dict[str, int] = {}
    if "dataset.json" in folder.files:
        yield (file := folder.path / "dataset.json")
        with reading(file) as content:
            about = json.loads(content)
            names = _label_names(about.get("labels", {}))
            channels = dict(about.get("channel_names") or about.get("modality") or {})
    if "splits_final.json" in folder.files:
        yield (file := folder.path / "splits_final.json")
        with reading(file) as content:
            folds = {case: n for n, fold in enumerate(json.loads(content)) for case in fold["val"]}
    for suffix, split in SPLITS.items():
        scans, labels = folder.child(f"images{suffix}"), folder.child(f"labels{suffix}")
        images, masks = (
            dict(scans.images() if scans else ()),
            dict(labels.images() if labels else ()),
        )
        for stem, path in images.items():
            # Only nnU-Net numbers channels. The Decathlon's own numbers may have four digits too.
            numbered = CHANNEL.fullmatch(stem)
            by_channel = numbered and f"{numbered[1]}_0000" in images and stem not in masks
            case, number = (numbered[1], int(numbered[2])) if numbered and by_channel else (stem, 0)
            fields: Fields = {"patient": case, "split": split}
            fields |= {"fold": folds[case]} if case in folds else {}
            if (by_channel or len(channels) == 1) and (channel := channels.get(str(number))):
                fields["channel"] = str(channel)
                if modality := MODALITIES.get(str(channel).upper()):
                    fields["modality"] = modality
            yield TableRow(path, fields, mask=masks.get(case), mask_names=names)


def _label_names(labels: dict[str, Any]) -> dict[str, str]:
    """Read {"1": "liver"}, or nnU-Net 2's {"liver": 1}, where a region lists several values."""
    if all(key.isdecimal() and not str(name).isdecimal() for key, name in labels.items()):
        return {value: str(name) for value, name in labels.items()}
    regions = {name: each if isinstance(each, list) else [each] for name, each in labels.items()}
    widest_first = sorted(regions, key=lambda name: -len(regions[name]))
    return {
        str(v): "" if name == "ignore" else name for name in widest_first for v in regions[name]
    }
