"""El Houby's Figures 2 to 8 and Table 1, on 233 slices of one brain and on the brain tumours."""

import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.figures import plot
from benchmarks.public_data import indexed, parser
from likecase import Archive, Hit
from likecase.features.mean import Clusters, fit_centroids
from likecase.render.sheet import contact_sheet

THRESHOLDS = [tenths / 10 for tenths in range(1, 9)]
NEAR = 5
"""Slices this many apart, or fewer, are at a similar level."""


def microseconds(action: Callable[..., object], calls: list[tuple[Any, ...]]) -> float:
    """Return the CPU time of one call, in the quickest of five rounds."""
    timer = timeit.Timer(lambda: [action(*each) for each in calls], timer=time.process_time)
    return 1e6 * min(timer.repeat(5, 1)) / len(calls)


def vary_clusters(archive: Archive, counts: range, plots: Path) -> None:
    """Figures 2 to 6. Searches look in the nearest cluster alone, as the paper's do."""
    originals = {image: archive.original(image) for image in archive.ids()}
    means = np.array([image.pixels.mean() for image in originals.values()])
    rows = []
    for count in counts:
        found = 0
        for image in originals:
            [hit] = archive.search(image, method="mean", clusters=count, single_cluster=True, k=1)
            found += hit.id == image and hit.exact
        clusters = Clusters(means, fit_centroids(means, clusters=count))
        rows.append(
            (
                microseconds(
                    lambda k, s: fit_centroids(means, clusters=k, seed=s),
                    [(count, seed) for seed in range(5)],
                ),
                found,
                len(means) - found,
                microseconds(clusters.nearest, [(mean,) for mean in means]),
                microseconds(clusters.compare, [(mean, clusters.nearest(mean)) for mean in means]),
                np.mean([len(clusters.compare(m, clusters.nearest(m))[0]) for m in means]),
            )
        )
    columns = np.array(rows).T
    print(
        f"K from {counts[0]} to {counts[-1]}: {columns[1].min():.0f} to {columns[1].max():.0f} "
        f"of {len(means)} found; {len(np.unique(means))} distinct means"
    )
    titles = (
        "2: time to cluster, µs",
        "3: images found",
        "4: images not found",
        "5: time to find the cluster, µs",
        "6: time inside it, µs",
        "6: means compared inside it",
    )
    with plot(plots / "el-houby-clusters.png", 2, 3, size=(9.5, 4.2)) as grid:
        for axes, title, values in zip(grid.flat, titles, columns, strict=True):
            top = 1.15 * max(values.max(), 1)
            axes.plot(counts, values)
            axes.set(title=f"Figure {title}", xlabel="K", ylim=(-0.03 * top, top))


def vary_threshold(
    archive: Archive, relevant: Callable[[Hit, Hit], bool], step: int, **options: Any
) -> list[float]:
    """Print Table 1, pooled over queries, and return its precisions. No query counts itself."""
    everything = [archive.get(image) for image in archive.ids()]
    queries = everything[::step]
    pairs = [
        (hit.distance, relevant(query, hit))
        for query in queries
        for hit in archive.search(
            query.id, method="mean", threshold=THRESHOLDS[-1], per="image", **options
        )
        if hit.id != query.id
    ]
    distances, good = np.array(pairs).T
    precisions = [100 * good[distances <= limit].mean() for limit in THRESHOLDS]
    chance = np.mean(
        [relevant(q, other) for q in queries for other in everything if other is not q]
    )
    print("| Threshold |", " | ".join(map(str, THRESHOLDS)), "|")
    retrieved = (f"{(distances <= limit).sum() / len(queries):.1f}" for limit in THRESHOLDS)
    print("| retrieved |", " | ".join(retrieved), "|")
    print(
        f"| precision, % (chance {chance:.1%}) |", " | ".join(f"{p:.1f}" for p in precisions), "|"
    )
    return precisions


def show_example(
    axes: Any, archive: Archive, query: int, limit: float, place: Callable[[Hit], Any], sheet: Path
) -> None:
    """Figure 7 or 8: mark what a threshold retrieves, and write its pictures to a sheet."""
    hits = archive.search(query, method="mean", threshold=limit, per="image")
    sheet.write_text(contact_sheet(hits, title=f"within {limit}"), encoding="utf-8")
    everything = archive.search(query, method="mean", k=len(archive), per="image")
    for shown, style in ((everything, ".C7"), (hits, "oC0"), (hits[:1], "*C3")):
        means = [hit.details["mean"] for hit in shown]
        axes.plot(
            [place(hit) for hit in shown], means, style, markersize=2 if style[0] == "." else 6
        )
    axes.set(title=f"T = {limit}: {len(hits) - 1} retrieved", ylabel="mean value")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--step", type=int, default=1, help="take every n-th K and query")
    given = options.parse_args()
    with (
        indexed(given.work / "series.likecase", given.data / "brain-series.zip") as series,
        indexed(given.work / "brain.likecase", given.data / "brain-tumours/cases.csv") as tumours,
    ):
        vary_clusters(series, range(1, 121, given.step), given.plots)
        slices = [hit.id for hit in series.series(series.ids()[0])]
        level = {image: number for number, image in enumerate(slices)}
        print(f"one brain; relevant within {NEAR} slices")
        by_level = vary_threshold(
            series, lambda a, b: abs(level[a.id] - level[b.id]) <= NEAR, given.step
        )
        print("brain tumours of other patients; relevant with the same label")
        by_label = vary_threshold(
            tumours,
            lambda a, b: a.fields["label"] == b.fields["label"],
            given.step,
            other_patients=True,
        )
        with plot(given.plots / "el-houby-thresholds.png", 1, 1, size=(4.5, 2.6)) as axes:
            axes.plot(THRESHOLDS, by_level, "o-", label="one brain, by level")
            axes.plot(THRESHOLDS, by_label, "s-", label="brain tumours, by label")
            axes.set(xlabel="threshold", ylabel="precision, %", ylim=(0, 100))
            axes.legend(frameon=False)
        examples = [
            (series, slices, lambda hit: level[hit.id], "slice"),
            (tumours, tumours.ids(), lambda hit: hit.fields["label"], "label"),
        ]
        with plot(given.plots / "el-houby-examples.png", 2, 2, size=(8, 4.6)) as grid:
            for row, (archive, ids, place, name) in zip(grid, examples, strict=True):
                for axes, limit, quarter in zip(row, (0.3, 0.2), (2, 3), strict=True):
                    sheet = given.work / f"el-houby-{name}-{limit}.html"
                    show_example(axes, archive, ids[quarter * len(ids) // 4], limit, place, sheet)
                    axes.set(xlabel=name)


if __name__ == "__main__":
    main()
