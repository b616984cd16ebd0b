"""All methods side by side on the brain tumours: each fold queries the other four."""

from typing import Any

import numpy as np

from benchmarks.figures import indexed, parser, plot
from likecase.evaluation import Protocol, evaluate

RUNS: dict[str, dict[str, Any]] = {
    "shape": {"method": "shape"},
    "mean": {"method": "mean"},
    "image": {"method": "image"},
    "locate": {"method": "locate"},
    "region": {"method": "region"},
    "region, learned": {"method": "region", "learned": "label"},
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--queries", type=int, default=3064, help="a sample of so many")
    given = options.parse_args()
    protocol = Protocol("label", fold="fold", group="patient_group", queries=given.queries)
    scores = {}
    print("| Method | Precision at 10 | mAP |\n|---|---|---|")
    with indexed(given.work / "brain.likecase", given.data / "brain-tumours/cases.csv") as archive:
        for name, search in RUNS.items():
            found = scores[name] = evaluate(archive, protocol, per="image", **search).scores()
            print(f"| {name} | {found['precision']} | {found['map']} |", flush=True)
    chance = found["chance"].mean
    print(f"| chance | {chance:.1%} | |")

    with plot(given.plots / "methods.png", 1, 2, size=(7, 2.4)) as grid:
        for axes, score, title in zip(
            grid, ("precision", "map"), ("precision at 10", "mAP"), strict=True
        ):
            mean, low, high = 100 * np.array([each[score] for each in scores.values()]).T
            axes.barh(list(scores), mean, xerr=(mean - low, high - mean))
            axes.axvline(100 * chance, color="black", linestyle=":", linewidth=1)
            axes.set(xlabel=f"{title}, % (dotted: chance)", xlim=(0, 100))


if __name__ == "__main__":
    main()
