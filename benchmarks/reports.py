"""Measure searching by words: F1 against the human coding, and with --scale its speed.

python -m benchmarks.reports DATA [--scale 1000000]
"""

import argparse
import csv
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from likecase import Archive, Query
from likecase.language.sentences import sentences

FINDINGS = {
    "airspace disease": ["Airspace Disease"],
    "atelectasis": ["Pulmonary Atelectasis"],
    "atherosclerosis": ["Atherosclerosis"],
    "calcified granuloma": ["Calcified Granuloma"],
    "cardiomegaly": ["Cardiomegaly"],
    "catheter": ["Catheters, Indwelling"],
    "congestion": ["Pulmonary Congestion"],
    "consolidation": ["Consolidation"],
    "COPD": ["Pulmonary Disease, Chronic Obstructive"],
    "emphysema": ["Emphysema", "Pulmonary Emphysema", "Bullous Emphysema"],
    "fracture": ["Fractures, Bone"],
    "hiatal hernia": ["Hernia, Hiatal"],
    "infiltrate": ["Infiltrate"],
    "nodule": ["Nodule"],
    "opacity": ["Opacity"],
    "osteophyte": ["Osteophyte"],
    "pleural effusion": ["Pleural Effusion"],
    "pneumonia": ["Pneumonia"],
    "pneumothorax": ["Pneumothorax"],
    "pulmonary edema": ["Pulmonary Edema"],
    "scarring": ["Cicatrix"],
    "scoliosis": ["Scoliosis"],
}
"""What is typed, and the codes that count as a match."""
SECTIONS = "indication", "comparison", "findings", "impression"
TIMED = (
    *("pneumothorax", "pleural effusion", "cardiomegaly", "opacity", '"right upper lobe" nodule'),
    *("fracture OR scoliosis", "atelectasis NOT effusion", "no pneumothorax"),
)

Row = dict[str, str]


def read_reports(data: Path) -> list[Row]:
    with open(data / "chest-reports.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def text_of(row: Row) -> str:
    return "\n".join(f"{name.upper()}: {row[name]}" for name in SECTIONS if row[name])


def add_reports(archive: Archive, texts: Sequence[str], *, first: int = 0) -> None:
    """Add reports without pictures. Each one's path is its number."""
    vectors = np.random.default_rng(first).normal(size=(len(texts), 8))
    paths = [str(number) for number in range(first, first + len(texts))]
    archive.add_vectors(vectors, {"path": paths, "report": texts})


def f1_scores(
    archive: Archive, rows: Sequence[Row], among: range, scope: str = ""
) -> dict[str, float]:
    scores = {}
    for text, codes in FINDINGS.items():
        hits = archive.search(Query(text=scope + text), k=len(rows))
        found = {int(Path(hit.path).name) for hit in hits}.intersection(among)
        coded = {n for n in among if not set(rows[n]["Problems"].split(";")).isdisjoint(codes)}
        scores[text] = 200 * len(found & coded) / (len(found) + len(coded))
    return scores


def remixed(rows: Sequence[Row], count: int) -> Iterator[list[str]]:
    """Yield batches of distinct reports: one's findings, another's impression, and a number."""
    random, size = np.random.default_rng(0), 100_000
    for start in range(0, count, size):
        pairs = random.integers(len(rows), size=(min(size, count - start), 2)).tolist()
        yield [
            f"FINDINGS: {rows[a]['findings']}\nIMPRESSION: {rows[b]['impression']}\n{number}"
            for number, (a, b) in enumerate(pairs, start)
        ]


def measure_speed(archive: Archive, rows: Sequence[Row], count: int) -> None:
    started = time.process_time()
    for batch in remixed(rows, count) if not len(archive) else ():
        add_reports(archive, batch, first=len(archive))
    each = np.mean([len(sentences(text)) for text in next(remixed(rows, 1000))])
    print(f"{len(archive):,} reports of {each:.1f} sentences", end="; ")
    print(
        f"added in {time.process_time() - started:.0f} CPU s; {archive.info().bytes / 1e6:.0f} MB"
    )
    for text in TIMED:
        times = []
        for _ in range(7):
            wall, cpu = time.perf_counter(), time.process_time()
            archive.search(Query(text=text), k=10)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = 1000 * np.median(times, axis=0)
        reports = archive.catalog.reports
        matches = len(reports.matching(reports.parse(text)).terms)
        print(f"{text:28} {matches:9,} match {wall:7.1f} ms {cpu:7.1f} CPU ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=int, help="time searches among this many reports")
    parser.add_argument("--archive", type=Path, help="keep those reports here, for another run")
    given = parser.parse_args()
    rows = read_reports(given.data)
    with TemporaryDirectory() as folder, Archive(given.archive or folder) as archive:
        if given.scale:
            measure_speed(archive, rows, given.scale)
            return
        add_reports(archive, list(map(text_of, rows)))
        columns = {
            scope + half: f1_scores(archive, rows, range(start, len(rows), 2), scope)
            for scope in ("", "certain: ", "any: ")
            for start, half in enumerate(("tuning", "held out"))
        }
    print(f"{'F1':20}", *(f"{name:>17}" for name in columns))
    for text in FINDINGS:
        print(f"{text:20}", *(f"{scores[text]:17.1f}" for scores in columns.values()))
    print(f"{'mean':20}", *(f"{np.mean([*scores.values()]):17.2f}" for scores in columns.values()))


if __name__ == "__main__":
    main()
