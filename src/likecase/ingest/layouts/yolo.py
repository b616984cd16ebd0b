"""YOLO: a text file of boxes or polygons for each picture, in labels/ or beside the picture."""

from collections.abc import Iterator
from pathlib import Path

from likecase.errors import ReadError
from likecase.ingest.layouts.folder import PICTURE, Folder, LayoutItem, reading, starts_with
from likecase.records import Shape, TableRow

FRACTION = rb"-?([01]|[0-9]?\.[0-9]+)([eE][-+][0-9]+)?(?!\S)"
FIRST_LINE = rb"\A(\xef\xbb\xbf)?\s*[0-9]+(\.0*)?([ \t]+" + FRACTION + rb"){4}"
CLASS_LISTS = ("classes.txt", "obj.names", "classes.names")


def rows(folder: Folder) -> Iterator[LayoutItem]:
    """Yield a row for each picture in a folder and each of its boxes, if it has YOLO labels."""
    labels = _labels_of(folder) or folder
    texts = {name for name in labels.files if name.endswith(".txt")}
    pictures = dict(folder.images(PICTURE)) if texts else {}
    files = {stem: labels.path / f"{stem}.txt" for stem in pictures if f"{stem}.txt" in texts}
    if not any(starts_with(file, FIRST_LINE) for file in files.values()):
        return
    source, names = _classes([labels, *labels.parents])
    yield from filter(None, [source, *files.values()])
    yield from (TableRow(path, folder.split) for path in pictures.values())
    for stem, file in files.items():
        try:
            with reading(file) as content:
                lines = [line.split() for line in content.decode("utf-8-sig").splitlines()]
                found = [_row(pictures[stem], line, names) for line in lines if line]
            yield from found
        except ReadError as error:
            yield error


def _labels_of(folder: Folder) -> Folder | None:
    """Return the folder that has labels in the place of the last images in this one's path."""
    way: list[str] = []
    for each in (folder, *folder.parents):
        if each.name.lower() == "images":
            found = each.parent
            for name in ("labels", *way):
                found = found and found.child(name)
            return found
        way.insert(0, each.name)
    return None


def _classes(folders: list[Folder]) -> tuple[Path | None, dict[int, str]]:
    """Return the nearest file that names the classes, and the names by number."""
    for folder in folders:
        for name in folder.files:
            file = folder.path / name
            if name in CLASS_LISTS:
                with reading(file) as content:
                    return file, dict(enumerate(map(str.strip, content.decode().splitlines())))
            if name.endswith((".yaml", ".yml")) and starts_with(file, rb"(?m)^names *:"):
                import yaml

                with reading(file) as content:
                    names = yaml.load(content, yaml.BaseLoader)["names"]  # "no" stays a name.
                    numbered = names.items() if isinstance(names, dict) else enumerate(names)
                    return file, {int(number): str(each) for number, each in numbered}
    return None, {}


def _row(path: Path, line: list[str], names: dict[int, str]) -> TableRow:
    """Read one line: a class, then a box's centre and size or a polygon, and perhaps a score."""
    kind, *numbers = map(float, line)
    if len(numbers) < 4:
        raise ValueError("a line needs a class and at least four numbers")
    if len(numbers) < 6:
        x, y, width, height = numbers[:4]
        shape = Shape((x - width / 2, y - height / 2, x + width / 2, y + height / 2), relative=True)
    else:
        shape = Shape(polygons=(tuple(numbers[: len(numbers) // 2 * 2]),), relative=True)
    name = names.get(int(kind)) or str(int(kind))
    return TableRow(path, {"label": name}, mask_label=name, shape=shape)
