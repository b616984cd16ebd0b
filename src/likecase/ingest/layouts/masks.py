"""Masks that are named after their images: in masks/ beside images/, or as x_mask.png by x.png."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from likecase.errors import NotAnImageError
from likecase.ingest.layouts.folder import (
    IMAGE_FOLDERS,
    PICTURE,
    SPLIT,
    VOLUME,
    Folder,
    LayoutItem,
)
from likecase.records import TableRow

MASK_WORDS = {"mask", "seg", "segmentation", "label", "labelmap", "gt", "groundtruth", "annotation"}
MASK_FOLDERS = MASK_WORDS | {"segmentationclass", "ann"}
IMAGE_WORDS = IMAGE_FOLDERS | {"imaging"}
CONTRAST = re.compile(r"t[12]\w*|flair|pd|adc|dwi|ct|pet|mri?")
VOID = {"255": ""}
"""Pascal VOC's label for the rim of an object."""

Words = tuple[str, ...]


def in_folders(folder: Folder) -> Iterator[LayoutItem]:
    """Pair images/ with masks/, and train_images/ with train_masks/."""
    kinds = {name: _folder_kind(name) for name in folder.folder_names}
    for name, (kind, rest) in kinds.items():
        partners = [other for other, each in kinds.items() if each == ("masks", rest)]
        if kind == "images" and (scans := folder.child(name)):
            for masks in filter(None, map(folder.child, partners)):
                yield from _paired(scans, masks)


def side_by_side(folder: Folder) -> Iterator[LayoutItem]:
    """Pair files in one folder. A mask of a volume may serve several, as with x_t1 and x_flair."""
    if not any(word in name.lower() for name in folder.files for word in MASK_WORDS):
        return
    masks = [(stem, path) for stem, path in folder.images(PICTURE, VOLUME) if _says_mask(stem)]
    images: dict[Words, list[Path]] = defaultdict(list)
    contrasts: dict[Words, list[Path]] = defaultdict(list)
    for stem, path in folder.images():
        if not _says_mask(stem):
            images[key := _key(stem)].append(path)
            if VOLUME.fullmatch(path.name) and key and CONTRAST.fullmatch(key[-1]):
                contrasts[key[:-1]].append(path)
    for stem, mask in masks:
        found, label = _images_of(stem, images)
        if not found and VOLUME.fullmatch(mask.name):
            found = contrasts.get(_key(stem), [])
        yield from (TableRow(path, folder.split, mask=mask, mask_label=label) for path in found)


def _paired(scans: Folder, masks: Folder) -> Iterator[LayoutItem]:
    images: dict[Words, dict[Words, list[Path]]] = {}
    anywhere: dict[Words, list[Path]] = defaultdict(list)
    splits = {}
    for inner in scans.walk():
        here = images[inner.names[len(scans.names) :]] = defaultdict(list)
        for stem, path in inner.images():
            here[_key(stem)].append(path)
            anywhere[_key(stem)].append(path)
            splits[path] = inner.split
    unique = {key: paths for key, paths in anywhere.items() if len(paths) == 1}
    names = VOID if masks.name == "SegmentationClass" else {}
    rows, strays = [], []
    for inner in masks.walk():
        way, among, kind = inner.names[len(masks.names) :], unique, None
        if images.get(way):
            among = images[way]
        elif way:  # One of its folders may be named after a structure.
            cuts = ((way[:i] + way[i + 1 :], name) for i, name in enumerate(way))
            shorter, kind = next((cut for cut in cuts if images.get(cut[0])), (way, None))
            among = {} if not kind or SPLIT.search(kind) else images[shorter]
        for stem, mask in inner.images(PICTURE, VOLUME):
            found, label = _images_of(stem, among)
            rows += [
                TableRow(path, {}, None, mask, kind or label, mask_names=names) for path in found
            ]
            strays += [] if found else [mask]
    if rows:
        yield from (TableRow(path, split) for path, split in splits.items())
        yield from rows
        yield from strays
        yield from (NotAnImageError(mask, "a mask, but no image has its name") for mask in strays)


def _images_of(stem: str, images: dict[Words, list[Path]]) -> tuple[list[Path], str | None]:
    """Return the images that a mask is named after, and the label that the rest of it gives."""
    words = _words(stem)
    for end in range(len(words), 0, -1):
        rest = words[end:]
        # x_mask_1 is a second mask of x, whereas x_1 and x_1_mask are another image's.
        if rest and rest[0].isdecimal() and not _says_mask(words[end - 1]):
            continue
        key = _key("_".join(words[:end]))
        if (key or not rest) and (found := images.get(key)):
            label = [word for word in rest if not (_says_mask(word) or word.isdecimal())]
            return found, "_".join(label) or None
    return [], None


def _words(stem: str) -> list[str]:
    """Split a name at its marks, and between a word such as img or mask and its number."""
    apart = re.sub(r"(?i)(?<![a-z])(img|image|label|mask|seg|volume)(?=[0-9])", r"\1_", stem)
    return re.findall(r"[^\W_]+", apart)


def _key(stem: str) -> Words:
    """Return what an image's name and its mask's have in common."""
    words = (word.lower() for word in _words(stem))
    return tuple(word for word in words if word.removesuffix("s") not in MASK_WORDS | IMAGE_WORDS)


def _says_mask(stem: str) -> bool:
    return any(word.lower().removesuffix("s") in MASK_WORDS for word in _words(stem))


def _folder_kind(name: str) -> tuple[str, Words]:
    """Return "images", "masks" or neither, and the other words of a folder's name."""
    words = [w.lower().removesuffix("s") for w in _words(re.sub(r"(?i)ground.truth", "gt", name))]
    rest = tuple(word for word in words if word not in MASK_FOLDERS | IMAGE_FOLDERS)
    if MASK_FOLDERS.intersection(words):
        return "masks", rest
    return "images" if IMAGE_FOLDERS.intersection(words) else "", rest
