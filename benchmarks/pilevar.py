"""Pilevar's experiment on simulated scans, and the same matching on real tumour outlines.

A hit is relevant if it has the query's class. Precision is over the ten best series, which are
ten different patients. The settings were chosen on other simulated patients (seed 7).
"""

import csv
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import plot
from benchmarks.public_data import indexed, parser
from likecase import Archive, Image, Query
from likecase.arrays import Pixels
from likecase.evaluation.simulation import CLASSES, simulate_patient, write_collection
from likecase.features.display import show
from likecase.features.image.encoder import DEFAULT, load_encoder
from likecase.records import Header

SLICES = 5
SCALES = 0.75, 1.3
LEAST_OUTLINE = 400
RUNS = {"not narrowed": False, "narrowed by the suggested class": True}


def moved(pixels: Pixels, random: np.random.Generator, *, background: float = 0) -> Pixels:
    """Scale an image, and put it anywhere on a canvas half as large again."""
    scale, side = random.uniform(*SCALES), max(pixels.shape) * 3 // 2
    shift = random.uniform(0, side - scale * max(pixels.shape), 2)
    matrix = np.c_[scale * np.eye(2), shift]
    return cv2.warpAffine(pixels.astype(np.float32), matrix, (side, side), borderValue=background)


def simulated_archive(work: Path, patients: int) -> Archive:
    table = work / f"simulated-{patients}" / "classes.csv"
    if not table.exists():
        # The true lesion outlines stay out: they would give the class away.
        with write_collection(table.parent, patients=patients, slices=SLICES).open() as file:
            rows = [f"{row['path']},{row['class']}\n" for row in csv.DictReader(file)]
        table.write_text("".join(["path,class\n", *rows]))
    archive = indexed(work / f"simulated-{patients}.likecase", table)
    archive.segment()
    return archive


def unseen_query(number: int, random: np.random.Generator) -> tuple[Image, str]:
    scan = simulate_patient(number, slices=SLICES)
    is_ct = scan.modality == "CT"
    pixels = moved(scan.pixels[random.integers(SLICES)], random, background=-1000 * is_ct)
    return Image(pixels, header=Header(hounsfield=is_ct)), scan.label


def run_speed(archive: Archive, unseen: range) -> None:
    """Time whole queries, segmentation included, against the encoder on the same pictures."""
    random, encoder, times = np.random.default_rng(0), load_encoder(DEFAULT), []
    for number in unseen[:48]:
        query, _ = unseen_query(number, random)
        picture, started = show(query), time.process_time()
        archive.search(query, method="shape")
        searched = time.process_time()
        encoder.encode([picture])
        times.append((searched - started, time.process_time() - searched))
    search, encode = 1000 * np.median(times, axis=0)
    print(
        f"a query over {archive.info().regions['automatic']:,} components: {search:.0f} ms of CPU, "
        f"{search / encode:.1f} times the encoding of one image"
    )


def run_simulated(archive: Archive, unseen: range, plots: Path) -> None:
    random = np.random.default_rng(0)
    precision: dict[str, dict[str, list[float]]] = {run: defaultdict(list) for run in RUNS}
    body_part = defaultdict(list)
    for number in unseen:
        query, label = unseen_query(number, random)
        for run, narrow in RUNS.items():
            found = [
                str(h.fields["class"]) for h in archive.search(query, method="shape", narrow=narrow)
            ]
            precision[run][label].append(found.count(label) / 10)
            body_part[run].append(sum(body(name) == body(label) for name in found) / 10)

    chance = np.mean([body(a) == body(b) for a in CLASSES for b in CLASSES])
    print(f"{len(archive):,} simulated images, {len(unseen)} queries; precision, 95% interval")
    print(f"chance: class {1 / len(CLASSES):.1%}, body part {chance:.1%}")
    for run, by_class in precision.items():
        each = np.concatenate(list(by_class.values()))
        low, high = np.percentile(random.choice(each, (2000, len(each))).mean(axis=1), (2.5, 97.5))
        print(
            f"{run}: class {each.mean():.1%} ({low:.1%} to {high:.1%}), "
            f"body part {np.mean(body_part[run]):.1%}"
        )
    with plot(plots / "pilevar.png", 1, 1, size=(7, 4.2)) as axes:
        for offset, (run, by_class) in zip((-0.2, 0.2), precision.items(), strict=True):
            heights = [100 * np.mean(by_class[name]) for name in CLASSES]
            axes.barh(np.arange(len(CLASSES)) + offset, heights, 0.4, label=run)
        axes.axvline(93, color="black", linestyle="--", linewidth=1, label="the paper")
        axes.axvline(100 / len(CLASSES), color="black", linestyle=":", linewidth=1, label="chance")
        axes.set_yticks(range(len(CLASSES)), CLASSES)
        axes.set(xlabel="precision at 10, %", xlim=(0, 100), ylim=(len(CLASSES) - 0.4, -0.6))
        axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)


def body(name: str) -> str:
    return name.partition("/")[0]


def run_real_outlines(archive: Archive, step: int) -> None:
    masks: dict[int, Pixels] = {}
    for region in archive.regions():
        masks[region.image] = masks.get(region.image, False) | region.mask
    random, first = np.random.default_rng(0), []
    for source, mask in list(masks.items())[::step]:
        if mask.sum() > LEAST_OUTLINE:
            # The query is the outline alone, so nothing but its shape points to the source.
            outline = moved(mask, random) > 0.5
            [hit] = archive.search(Query(outline, mask=outline), method="shape", k=1, per="image")
            first.append(hit.id == source)
    print(f"{len(first):,} real outlines among {len(masks):,}: source first {np.mean(first):.1%}")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--patients", type=int, default=1000, help=f"of {SLICES} slices each")
    options.add_argument("--queries", type=int, default=600, help="one for each unseen patient")
    options.add_argument("--step", type=int, default=1, help="take every n-th real outline")
    given = options.parse_args()
    with simulated_archive(given.work, given.patients) as archive:
        unseen = range(given.patients, given.patients + given.queries)
        run_simulated(archive, unseen, given.plots)
        run_speed(archive, unseen)
    with indexed(given.work / "brain.likecase", given.data / "brain-tumours/cases.csv") as archive:
        run_real_outlines(archive, given.step)


if __name__ == "__main__":
    main()
