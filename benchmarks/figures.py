"""What the reproductions share: their arguments, their archives and their plots."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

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


@contextmanager
def plot(path: Path, rows: int, columns: int, *, size: tuple[float, float]) -> Iterator[Any]:
    """Yield a grid of axes, and save it. `size` is in inches."""
    with plt.rc_context({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}):
        figure, axes = plt.subplots(rows, columns, figsize=size, layout="constrained")
        yield axes
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=90)
        plt.close(figure)
