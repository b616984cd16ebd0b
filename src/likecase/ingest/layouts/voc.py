"""Pascal VOC: an XML file of boxes for each picture, in Annotations or beside the picture."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

from likecase.errors import ReadError
from likecase.ingest.layouts.folder import Folder, LayoutItem, PictureFinder, reading, starts_with
from likecase.records import Fields, Shape, TableRow

EXTENSIONS = ("jpg", "png", "jpeg", "JPG", "PNG", "bmp", "tif", "dcm")


def rows(folder: Folder) -> Iterator[LayoutItem]:
    """Yield a row for each picture and box of the VOC files in a folder."""
    named = (folder.path / name for name in folder.files if name.lower().endswith(".xml"))
    if not (files := [file for file in named if starts_with(file, rb"<annotation[ >]")]):
        return
    yield from (lists := _lists(folder))
    pictures, splits = PictureFinder(folder), dict(_splits(lists))
    for file in files:
        yield file
        try:
            with reading(file) as content:
                root = fromstring(content)
                # Files get renamed in pairs, and the name inside stays as it was.
                names = [*(f"{file.stem}.{each}" for each in EXTENSIONS), root.findtext("filename")]
                if (path := pictures.find(*filter(None, names))) is None:
                    raise ReadError(file, "its picture is not found")
                found = [_row(path, each, root) for each in root.findall("object[bndbox]")]
            yield from (TableRow(path, splits.get(file.stem, folder.split)), *found)
        except ReadError as error:
            yield error


def _row(path: Path, thing: Element, root: Element) -> TableRow:
    """Return one object's row. VOC counts pixels from 1, and its boxes include their last."""
    x0, y0, x1, y1 = (
        float(thing.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    height, width = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("height", "width"))
    box = max(x0 - 1, 0), max(y0 - 1, 0), x1, y1
    name = thing.findtext("name", "").strip()
    shape = Shape(box, drawn_on=(height, width) if height and width else None)
    return TableRow(path, {"label": name} if name else {}, mask_label=name or None, shape=shape)


def _lists(folder: Folder) -> list[Path]:
    main = (folder.parent or folder).path / "ImageSets" / "Main"
    return list(filter(Path.is_file, (main / f"{split}.txt" for split in ("train", "val", "test"))))


def _splits(lists: list[Path]) -> Iterator[tuple[str, Fields]]:
    for file in lists:
        with reading(file) as content:
            stems = content.decode("utf-8-sig").splitlines()
        split: Fields = {"split": file.stem}
        yield from ((stem.strip(), split) for stem in stems)
