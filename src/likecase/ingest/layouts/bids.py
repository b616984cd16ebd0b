"""BIDS: sub-01/ses-1/anat/sub-01_ses-1_T1w.nii.gz, with masks beside it or under derivatives."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from likecase.ingest.layouts.folder import VOLUME, Folder, LayoutItem, fields_by, stem_of
from likecase.records import Fields, TableRow

MASKS = {"mask", "dseg", "seg", "roi", "msk"}
MODALITIES = dict.fromkeys(("anat", "func", "dwi", "fmap", "perf"), "MR") | {
    "pet": "PT",
    "ct": "CT",
}
OF_A_SCAN = ("task", "acq", "ce", "rec", "run", "echo")
"""The entities that tell the scans of one visit apart."""
SIDECARS = (".json", ".bval", ".bvec", ".tsv")


class _BidsFile(NamedTuple):
    path: Path
    entities: dict[str, str]
    words: list[str]
    """The parts of its name that are no entities. The last is its suffix."""
    kind: str
    """The folder that it is in, such as anat."""


def rows(folder: Folder) -> Iterator[LayoutItem]:
    """Yield a row for each scan and mask, if the folder is the top of a BIDS data set."""
    if not _has_subjects(folder) or any(map(_has_subjects, folder.parents)):
        return
    visits: dict[tuple[str, str], list[_BidsFile]] = defaultdict(list)
    for inner in folder.walk():
        for name in inner.files:
            if name in ("dataset_description.json", "dseg.tsv") or (
                name.endswith(SIDECARS) and "sub-" in name
            ):
                yield inner.path / name
            elif name.startswith("sub-") and (stem := stem_of(name, VOLUME)):
                parts = [part.partition("-") for part in stem.split("_")]
                entities = {key: value for key, dash, value in parts if dash}
                words = [word for word, dash, _ in parts if not dash] or [""]
                file = _BidsFile(inner.path / name, entities, words, inner.name)
                visits[entities["sub"], entities.get("ses", "")].append(file)
    people: dict[str, Fields] = {}
    if "participants.tsv" in folder.files:
        yield (table := folder.path / "participants.tsv")
        people = fields_by(table, "participant_id")
    for (subject, session), files in visits.items():
        person = people.get(f"sub-{subject}") or people.get(subject, {})
        common = person | {"patient": f"sub-{subject}"} | ({"session": session} if session else {})
        scans = [file for file in files if not _is_mask(file)]
        for scan in scans:
            yield TableRow(scan.path, common | _fields(scan))
        for mask in filter(_is_mask, files):
            label = mask.entities.get("label") or mask.entities.get("desc")
            for scan in _drawn_on(mask, scans):
                names = _label_names(mask.path, folder)
                yield TableRow(
                    scan.path, {}, None, mask.path, None if names else label, mask_names=names
                )


def _has_subjects(folder: Folder) -> bool:
    return any(name.startswith("sub-") for name in folder.folder_names)


def _is_mask(file: _BidsFile) -> bool:
    return file.words[-1].lower() in MASKS or "label" in file.entities


def _fields(scan: _BidsFile) -> Fields:
    found = {"modality": MODALITIES.get(scan.kind), "sequence": scan.words[-1]}
    found |= {name: scan.entities.get(name) for name in ("task", "acq", "run", "space")}
    return {name: value for name, value in found.items() if value}


def _drawn_on(mask: _BidsFile, scans: list[_BidsFile]) -> list[_BidsFile]:
    """Return the scans of a visit that a mask names, or else all of its kind and in its space."""
    suffixes, space = {scan.words[-1] for scan in scans}, mask.entities.get("space")
    named = suffixes & {*mask.words, space}
    space = None if space in ("orig", *named) else space
    return [
        scan
        for scan in scans
        if (scan.words[-1] in named if named else scan.kind == mask.kind)
        and scan.entities.get("space") == space
        and all(mask.entities.get(key) in (None, scan.entities.get(key)) for key in OF_A_SCAN)
    ]


def _label_names(mask: Path, root: Folder) -> dict[str, str]:
    """Read a dseg's look-up table, which lies beside it or at the top of its pipeline."""
    own = mask.with_name(f"{stem_of(mask.name)}.tsv")
    above = (each / "dseg.tsv" for each in mask.parents if each.is_relative_to(root.path))
    table = next(filter(Path.is_file, (own, *above)), None) if "dseg" in mask.name else None
    rows = fields_by(table, "index") if table else {}
    return {value: str(row["name"]) for value, row in rows.items() if "name" in row}
