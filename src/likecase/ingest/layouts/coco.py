"""COCO: one JSON file that lists images, categories and annotations."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from likecase.errors import ReadError
from likecase.ingest.layouts.folder import (
    Folder,
    LayoutItem,
    PictureFinder,
    reading,
    split_of,
    starts_with,
)
from likecase.records import Shape, TableRow

SIGNS = rb'"(file_name|image_id|supercategory)"\s*:|"(images|annotations|categories)"\s*:\s*\['


def rows(folder: Folder) -> Iterator[LayoutItem]:
    """Yield a row for each image and annotation of the COCO files in a folder."""
    for file in (folder.path / name for name in folder.files if name.lower().endswith(".json")):
        try:
            if starts_with(file, SIGNS):
                with reading(file) as content:
                    found = list(_rows(json.loads(content), file, folder))
                yield from found
        except ReadError as error:
            yield from (file, error)


def _rows(coco: Any, file: Path, folder: Folder) -> Iterator[LayoutItem]:
    if not (isinstance(coco, dict) and {"images", "categories"} <= coco.keys()):
        return
    yield file
    pictures, images, absent = PictureFinder(folder, file.stem), {}, []
    for image in coco["images"]:
        if (path := pictures.find(image["file_name"])) is None:
            absent.append(image["file_name"])
            continue
        stated = int(image.get("height") or 0), int(image.get("width") or 0)
        images[image["id"]] = path, stated if all(stated) else None
        below = path.parts[len((folder.parent or folder).path.parts) : -1]
        yield TableRow(path, folder.split | split_of(*below, file.stem))
    if absent:
        yield ReadError(file, f"{len(absent):,} of its images are not found, such as {absent[0]}")
    names = {category["id"]: str(category["name"]) for category in coco["categories"]}
    for each in coco.get("annotations", ()):
        if each["image_id"] in images and "category_id" in each:
            path, size = images[each["image_id"]]
            name = names.get(each["category_id"], str(each["category_id"]))
            yield TableRow(path, {"label": name}, mask_label=name, shape=_shape(each, size))


def _shape(annotation: dict[str, Any], size: tuple[int, int] | None) -> Shape | None:
    outline = annotation.get("segmentation") or []
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], outline["size"]
        runs = _unpacked(counts) if isinstance(counts, str) else map(int, counts)
        return Shape(runs=tuple(runs), drawn_on=(height, width))
    polygons = [each for each in outline if len(each) >= 6 and len(each) % 2 == 0]
    if polygons:
        return Shape(polygons=tuple(tuple(map(float, each)) for each in polygons), drawn_on=size)
    if not annotation.get("bbox"):
        return None
    x, y, width, height = map(float, annotation["bbox"])
    return Shape((x, y, x + width, y + height), drawn_on=size)


def _unpacked(text: str) -> list[int]:
    """Read compressed run lengths: five bits a character, each run relative to the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if not code & 0x20:
            value -= 1 << shift if code & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
