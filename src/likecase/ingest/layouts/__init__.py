"""Recognise how a data set is laid out, and turn that into the rows of a case table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from likecase.errors import ReadError
from likecase.ingest.layouts import bids, coco, masks, nnunet, totalsegmentator, voc, yolo
from likecase.ingest.layouts.folder import DICOM, PICTURE, VOLUME, Folder, LayoutItem
from likecase.ingest.layouts.pattern import class_pattern
from likecase.io.formats import TABLE_SUFFIXES
from likecase.records import Location
from likecase.workers.jobs import JobRow

LAYOUTS: dict[str, Callable[[Folder], Iterable[LayoutItem]]] = {
    "nnU-Net or the Decathlon": nnunet.rows,
    "BIDS": bids.rows,
    "TotalSegmentator": totalsegmentator.rows,
    "COCO": coco.rows,
    "masks in a folder beside the images": masks.in_folders,
    "masks named after their images": masks.side_by_side,
    "Pascal VOC": voc.rows,
    "YOLO": yolo.rows,
}
"""Each is tried on every folder. Where several outline one image, the first counts."""
MOST_TABLES, MOST_FOLDERS = 5, 10_000


@dataclass
class LayoutSurvey:
    """What the names and the annotation files under a folder say, before any image is read."""

    rows: dict[Location, list[JobRow]] = field(default_factory=dict)
    """By image file. A row's table is the folder in which its layout was recognised."""
    used: set[Location] = field(default_factory=set)
    """Masks and annotation files, which are not to be read as scans."""
    problems: list[ReadError] = field(default_factory=list)
    recognised: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    """The first few that were met."""
    class_pattern: str | None = None
    linked: dict[Path, tuple[str, ...]] = field(default_factory=dict)
    """The way to each folder that is reached through a link."""


def survey(root: Path) -> LayoutSurvey:
    """Try every layout on every folder below `root`, without reading an image."""
    found = LayoutSurvey()
    claims: dict[Location, dict[str, list[JobRow]]] = defaultdict(lambda: defaultdict(list))
    with_images: set[tuple[str, ...]] = set()
    for folder in Folder(root, root.name).walk():
        for name, layout in LAYOUTS.items():
            try:
                findings = list(layout(folder))
            except ReadError as error:
                findings = [error]
            for each in findings:
                if isinstance(each, ReadError):
                    found.problems.append(each)
                elif isinstance(each, Path):
                    found.used.add(each)
                elif each.path is not None:
                    claims[each.path][name].append(JobRow(each, folder.path))
                    found.used.update(filter(None, [each.mask]))
        if folder.path != root.joinpath(*folder.names):
            found.linked[folder.path] = folder.names
        kinds = (PICTURE, VOLUME, *([DICOM] if folder.split else []))
        if len(with_images) < MOST_FOLDERS and any(folder.images(*kinds)):
            with_images.add(folder.names)
        tables = (folder.path / n for n in folder.files if n.lower().endswith(TABLE_SUFFIXES))
        found.tables += [each for each in tables if each not in found.used][:MOST_TABLES]
        del found.tables[MOST_TABLES:]
    _settle(found, claims)
    found.class_pattern = None if found.rows else class_pattern(with_images)
    return found


def _settle(found: LayoutSurvey, claims: dict[Location, dict[str, list[JobRow]]]) -> None:
    """Give each image the rows of one layout, and say how many images each layout has."""
    images: Counter[str] = Counter()
    outlined: Counter[str] = Counter()
    for path, by_layout in claims.items():
        names = [name for name in LAYOUTS if name in by_layout]
        outlining = [n for n in names if any(r.case.mask or r.case.shape for r in by_layout[n])]
        if path not in found.used:
            name = (outlining or names)[0]
            found.rows[path] = by_layout[name]
            images[name] += 1
            outlined[name] += bool(outlining)
    found.recognised = [
        f"{name}: {count:,} image file{'s' * (count > 1)}, {outlined[name]:,} with masks or boxes"
        for name, count in images.items()
    ]
