"""Measure series search between different patients: their levels, and their structures.

For the gliomas, the true level is the same share of the way through the scan. For the abdomens, it
comes from where the organs' masks end.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import nibabel
import numpy as np

import likecase
from benchmarks.public_data import indexed, parser
from likecase import Archive, Hit, Image, Query
from likecase.evaluation import Protocol, evaluate

FIFTH = 0.2
ABDOMINAL = range(1, 10)
"""The organs that have the same values in the CT masks and in the MR mask."""
BODIES = {"ct.nii.gz": "ct_organs", "ct_dicom": "ct_dicom_organs", "mr.nii.gz": "mr_organs"}


def thirds(path: Path) -> Iterator[tuple[range, list[Image]]]:
    images = likecase.read(path)
    for part in np.array_split(np.arange(len(images)), 3):
        yield range(part[0], part[-1] + 1), images[part[0] : part[-1] + 1]


def is_level(hit: Hit, part: range, length: int, stored_length: int) -> bool:
    """Tell whether a hit runs the right way, within a fifth of the scan of the true level."""
    if not hit.details["slices"]:
        return False
    ours, _, theirs = np.transpose(hit.details["slices"])
    error = (part.start + ours + 0.5) / length - (theirs + 0.5) / stored_length
    return bool(theirs[-1] >= theirs[0] and np.abs(error).mean() < FIFTH)


def glioma_levels(archive: Archive, files: list[Path]) -> tuple[float, float]:
    """Return the share of the top ten that are level, and the share with no correspondence."""
    outcomes = []
    for file in files:
        length = len(archive.ids(file))
        for part, images in thirds(file):
            for hit in archive.search_series(images, other_patients=True):
                level = is_level(hit, part, length, len(archive.ids(hit.path)))
                outcomes.append((level, not hit.details["slices"]))
    level, silent = np.mean(outcomes, axis=0)
    return float(level), float(silent)


def unshared(archive: Archive, queries: list[list[Image]]) -> str:
    hits = [hit for query in queries for hit in archive.search_series(query)]
    return f"{sum(not hit.details['slices'] for hit in hits)} of {len(hits)}"


def organ_ends(archive: Archive, scan: Path) -> dict[tuple[str, int], float]:
    """Return where each abdominal organ starts and ends, in mm, unless the scan cuts it there."""
    slices = archive.series(archive.ids(scan)[0])
    heights = {each.id: float(each.affine[2, 3]) for each in slices}
    spans: dict[str, list[float]] = {}
    with archive.catalog.read():
        for section in archive.catalog.regions.sections(slices[0].series):
            if int(section.key) in ABDOMINAL:
                spans.setdefault(section.key, []).append(heights[section.image])
    limits = min(heights.values()), max(heights.values())
    return {
        (key, side): end
        for key, own in spans.items()
        for side, end in enumerate((min(own), max(own)))
        if end not in limits
    }


def body_levels(archive: Archive, folder: Path) -> None:
    for ours, theirs in permutations(BODIES, 2):
        mine, other = organ_ends(archive, folder / ours), organ_ends(archive, folder / theirs)
        offsets = [other[end] - mine[end] for end in mine.keys() & other.keys()]
        query = archive.ids(folder / ours)[0]
        wanted = archive.get(archive.ids(folder / theirs)[0]).series
        [hit] = [h for h in archive.search_series(query, method="image") if h.series == wanted]
        error, own = "", archive.series(query)
        if hit.details["slices"] and offsets:
            found = [
                archive.get(image).affine[2, 3] - own[index].affine[2, 3]
                for index, image, _ in hit.details["slices"]
            ]
            error = f"; {abs(np.mean(found) - np.median(offsets)):.0f} mm from the organs' level"
        print(f"  {ours} in {theirs}: {hit.details['summary']}{error}")


def renumbered(
    mask: Path, folder: Path, random: np.random.Generator
) -> tuple[Path, dict[str, str]]:
    """Save a label map with other values, and return the old value of each new one."""
    source = nibabel.load(mask)
    labels = np.asarray(source.dataobj).astype(int)
    table = np.append(0, 200 + random.permutation(labels.max()))
    saved = nibabel.Nifti1Image(table[labels].astype(np.int16), source.affine)
    nibabel.save(saved, path := folder / "renumbered.nii")
    return path, {str(new): str(old) for old, new in enumerate(table)}


def paired_without_names(archive: Archive, cases: list[tuple[Path, Path]], work: Path) -> str:
    random, right = np.random.default_rng(0), []
    for scan, mask in cases:
        path, old = renumbered(mask, work, random)
        for hit in archive.search_series(Query(scan, mask=path), k=6)[1:]:
            right += [old[p["query"]["name"]] == p["hit"]["name"] for p in hit.details["matched"]]
    return f"{np.mean(right):.1%} of {len(right)} pairs are right without names or values"


def volume_ratios(archive: Archive, scans: list[Path], k: int) -> str:
    """Say how far the first hits' structures are from the query's in volume."""

    def ratio(hits: list[Hit]) -> list[float]:
        pairs = (pair for hit in hits for pair in hit.details["matched"])
        return [abs(np.log(pair["query"]["volume"] / pair["hit"]["volume"])) for pair in pairs]

    first, everyone = [], []
    for scan in scans:
        hits = archive.search_series(scan, k=len(archive))[1:]
        first, everyone = first + ratio(hits[:k]), everyone + ratio(hits)
    near, usual = (np.exp(np.median(each)) for each in (first, everyone))
    return f"median ratio of volumes: {near:.2f} in the first {k}, and {usual:.2f} in all"


def cases_in(folder: Path, masks: str) -> list[tuple[Path, Path]]:
    return [(scan, folder / masks / scan.name) for scan in sorted((folder / "images").iterdir())]


def hearts(archive: Archive, cases: list[tuple[Path, Path]], work: Path) -> None:
    runs = {
        "appearance alone": {"method": "image"},
        "structures alone": {"method": "shape"},
        "both": {},
        "learned": {"learned": "label"},
    }
    for name, options in runs.items():
        scores = evaluate(archive, Protocol("label", series=True), k=5, **options).scores()
        print(f"  {name}: precision at 5 {scores['precision']}, chance {scores['chance'].mean:.1%}")
    said, before, after = [], [], []
    for scan, _ in cases:
        label = archive.get(archive.ids(scan)[0]).fields["label"]
        suggestion = archive.suggest(scan, "label")
        said.append((suggestion.value == label, suggestion.value is None, suggestion.confidence))
        # The first five are judged, and the next five are compared with the best five unseen.
        hits = archive.search_series(scan, other_patients=True)
        like, unlike = ([h for h in hits[:5] if (h.fields["label"] == label) == s] for s in (1, 0))
        again = archive.search_series(Query(scan, like=like, unlike=unlike), other_patients=True)
        unseen = [h for h in again if h.series not in {each.series for each in hits[:5]}][:5]
        before += [hit.fields["label"] == label for hit in hits[5:]]
        after += [hit.fields["label"] == label for hit in unseen]
    right, silent, sure = np.mean(said, axis=0)
    print(f"  suggest: {right:.1%} right, {silent:.1%} withheld, mean confidence {sure:.1%}")
    print(
        f"  feedback on five: the next five go from {np.mean(before):.1%} to {np.mean(after):.1%}"
    )
    print(f"  {paired_without_names(archive, cases, work)}")


def organs(archive: Archive, body: Path, work: Path) -> None:
    """Match a CT's organs with another patient's, with their names and then without."""
    path, old = renumbered(body / "ct_organs.nii.gz", work, np.random.default_rng(0))
    wanted = archive.get(archive.ids(body / "ct_dicom")[0]).series
    with archive.catalog.read():
        values = {s.label or s.key: s.key for s in archive.catalog.regions.sections(wanted)}
    for name, mask in (("as saved", body / "ct_organs.nii.gz"), ("renumbered", path)):
        hits = archive.search_series(Query(body / "ct.nii.gz", mask=mask))
        [details] = [hit.details for hit in hits if hit.series == wanted]
        names = [(pair["query"]["name"], pair["hit"]["name"]) for pair in details["matched"]]
        right = sum(ours == theirs or old.get(ours) == values[theirs] for ours, theirs in names)
        print(f"  {name}: {details['summary']}; {right} pairs are right")


def main() -> None:
    given = parser(__doc__).parse_args()
    data, work = given.data.resolve(), given.work
    work.mkdir(parents=True, exist_ok=True)
    body = data / "body"
    rows = [f"{body / scan},{body / mask}.nii.gz,{scan}" for scan, mask in BODIES.items()]
    (work / "body.csv").write_text("\n".join(["path,mask,patient", *rows]))
    with (
        indexed(work / "gliomas.likecase", data / "gliomas/cases.csv") as heads,
        indexed(work / "hearts.likecase", data / "hearts/cases.csv") as cardiac,
        indexed(work / "hippocampus.likecase", data / "hippocampus/cases.csv") as small,
        indexed(work / "body.likecase", work / "body.csv") as bodies,
    ):
        scans = [scan for scan, _ in cases_in(data / "gliomas", "masks")]
        level, silent = glioma_levels(heads, scans)
        print(f"thirds of gliomas: {level:.1%} of the top ten are level, {silent:.1%} give none")
        body_levels(bodies, body)
        lower = [images for _, images in list(thirds(body / "ct.nii.gz"))[:2]]
        pelvis = [[replace(i, pixels=i.pixels + 1, path=None) for i in part] for part in lower]
        print(f"no correspondence, for a pelvis among heads: {unshared(heads, pelvis)}")
        print(f"  for heads among hearts: {unshared(cardiac, list(map(likecase.read, scans)))}")
        print("hearts")
        hearts(cardiac, cases_in(data / "hearts", "masks"), work)
        cases = cases_in(data / "hippocampus", "labels")
        print(f"hippocampus\n  {volume_ratios(small, [scan for scan, _ in cases], 5)}")
        print(f"  {paired_without_names(small, cases, work)}")
        print(f"gliomas\n  {volume_ratios(heads, scans, 3)}")
        print("the organs of two CTs")
        organs(bodies, body, work)


if __name__ == "__main__":
    main()
