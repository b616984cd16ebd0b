"""Read the public data sets, and keep archives of them from one run to the next."""

import argparse
import csv
from pathlib import Path

from likecase import Archive


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("data", type=Path, help="the folder of public data")
    made.add_argument(
        "--work", type=Path, default=Path("build/papers"), help="keeps archives for the next run"
    )
    made.add_argument("--plots", type=Path, default=Path("docs/images"), help="gets the plots")
    return made


def indexed(folder: Path, source: Path) -> Archive:
    """Return an archive of a source. Only the first run has to read it."""
    archive = Archive(folder)
    if failed := archive.add(source).failed:
        raise SystemExit(f"{failed[0].path}: {failed[0].reason}")
    return archive


def rows_of(folder: Path) -> list[dict[str, str]]:
    with (folder / "cases.csv").open(encoding="utf-8") as table:
        return list(csv.DictReader(table))


def archive_of(folder: Path, work: Path, name: str, outlined: set[str] | None = None) -> Archive:
    """Return an archive of a set, in which only some patients have their outlines, or all."""
    rows, work = rows_of(folder), work.resolve()
    bare, path = work / f"{folder.name}-bare.likecase", work / f"{folder.name}-{name}.likecase"
    if name != "bare" and not path.exists():
        with archive_of(folder, work, "bare", set()) as without:
            without.backup(path)
    work.mkdir(parents=True, exist_ok=True)
    with (table := path.with_suffix(".csv")).open("w", encoding="utf-8", newline="") as file:
        kept = [name for name in ("patient", "label", "fold") if name in rows[0]]
        kept = ["patient"] if "all_mask" in rows[0] else kept  # An image has several labels.
        writer = csv.writer(file)
        writer.writerow(["path", "mask", *kept])
        for row in rows:
            given = row["mask"] and (outlined is None or row["patient"] in outlined)
            mask = folder / row["mask"] if given else ""
            writer.writerow([folder / row["path"], mask, *(row[name] for name in kept)])
    return indexed(bare if name == "bare" else path, table)
