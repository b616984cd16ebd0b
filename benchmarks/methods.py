"""All methods side by side on the brain tumours: each fold queries the other four."""

import numpy as np

from benchmarks.figures import plot
from benchmarks.public_data import indexed, parser
from likecase.evaluation import Protocol, evaluate
from likecase.search.options import Method

METHODS: tuple[Method, ...] = "shape", "mean", "image", "region", "locate"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--queries", type=int, default=3064, help="a sample of so many")
    given = options.parse_args()
    protocol = Protocol(
        "label", fold="fold", group="patient_group", queries=given.queries, depth=10
    )
    precisions = []
    print("| Method | Precision at 10 |\n|---|---|")
    with indexed(given.work / "brain.likecase", given.data / "brain-tumours/cases.csv") as archive:
        for method in METHODS:
            scores = evaluate(archive, protocol, method=method, per="image").scores()
            precisions.append(scores["precision"])
            print(f"| `{method}` | {scores['precision']} |", flush=True)
    chance = scores["chance"].mean
    print(f"| Chance | {chance:.1%} |")

    with plot(given.plots / "methods.png", 1, 1, size=(4.5, 2.2)) as axes:
        mean, low, high = 100 * np.array(precisions).T
        axes.barh(METHODS, mean, xerr=(mean - low, high - mean))
        axes.axvline(100 * chance, color="black", linestyle=":", linewidth=1)
        axes.set(xlabel="precision at 10, % (dotted: chance)", xlim=(0, 100))
        axes.invert_yaxis()


if __name__ == "__main__":
    main()
