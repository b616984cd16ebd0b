"""What an evaluation found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from likecase.arrays import Floats
from likecase.evaluation.metrics import RECALLS, Estimate, bootstrap
from likecase.evaluation.protocol import Protocol
from likecase.search.options import Options

CURVE_RANKS = 50
WORST = 8
SCORES = {
    "precision": "precision",
    "recall": "recall",
    "map": "average_precision",
    "chance": "chance",
    "placed": "placed",
}
"""The name of each mean, and of the score in a ScoredQuery that it is the mean of."""


@dataclass(frozen=True, eq=False)
class ScoredQuery:
    """One query, and how it did."""

    image: int
    outline: int | None
    label: str
    patient: int
    fold: int
    shown: list[tuple[int, float]]
    """The first k hits' ids and distances."""
    seconds: float
    precision: float
    recall: float
    average_precision: float
    chance: float
    """The precision of a random order."""
    by_rank: Floats
    by_recall: Floats
    placed: float | None = None
    """For `locate`: the share of the first k hits whose box is on a true lesion."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The score of each query, and their means with confidence intervals."""

    protocol: Protocol
    options: Options
    method: str
    images: int
    trials: Sequence[ScoredQuery] = field(repr=False)
    unanswerable: int
    """Queries left out because nothing that might answer them was relevant."""

    def scores(self, label: str | None = None) -> dict[str, Estimate]:
        """Return precision and recall at k, mAP, chance and any placing: of all, or one label."""
        trials = [trial for trial in self.trials if label in (None, trial.label)]
        weights, patients = fold_weights(trials), np.array([trial.patient for trial in trials])
        return {
            name: bootstrap(np.array([getattr(t, score) for t in trials]), weights, patients)
            for name, score in SCORES.items()
            if getattr(trials[0], score) is not None
        }

    def worst(self) -> list[ScoredQuery]:
        """Return the queries of the lowest average precision, one to a patient."""
        each: dict[int, ScoredQuery] = {}
        for trial in sorted(self.trials, key=lambda trial: trial.average_precision):
            each.setdefault(trial.patient, trial)
        return list(each.values())[:WORST]

    def summary(self) -> dict[str, str]:
        """Return the headline figures in words."""
        scores, k, latency = self.scores(), self.options.k, self._latency()
        kept_out = [f"its {name}" for name in (self.protocol.group, self.protocol.fold) if name]
        ranking = [self.method, *filter(None, [self.options.learned and "learned"])]
        ranking += ["narrowed"] * bool(self.options.narrow)
        unanswerable = f"; {self.unanswerable:,} more had no relevant image"
        return {
            "method": f"{', '.join(ranking)}, one hit for each {self.options.per}",
            "relevant": f"the same {self.protocol.field}",
            "queries": f"{len(self.trials):,} from {self._patients():,} patients, "
            f"among {self.images:,} images{unanswerable * bool(self.unanswerable)}",
            "left out": ", ".join(["the query's patient", *kept_out]),
            f"precision at {k}": str(scores["precision"]),
            f"recall at {k}": str(scores["recall"]),
            **({f"placed at {k}": str(scores["placed"])} if "placed" in scores else {}),
            "mAP": str(scores["map"]),
            "chance": f"{scores['chance'].mean:.1%}",
            "latency": "median {median:.1f} ms, 95th percentile {p95:.1f} ms".format(**latency),
        }

    def as_json(self) -> dict[str, Any]:
        def plain(label: str | None) -> dict[str, Any]:
            count = sum(label in (None, trial.label) for trial in self.trials)
            return {"queries": count} | {n: e._asdict() for n, e in self.scores(label).items()}

        def curve(rows: list[Floats]) -> list[float]:
            return list(np.average(rows, axis=0, weights=fold_weights(self.trials)).tolist())

        return {
            "method": self.method,
            "k": self.options.k,
            "protocol": asdict(self.protocol),
            "options": asdict(self.options),
            "images": self.images,
            "patients": self._patients(),
            "unanswerable": self.unanswerable,
            **plain(None),
            "latency_ms": self._latency(),
            "by_label": {label: plain(label) for label in sorted({t.label for t in self.trials})},
            "precision_by_rank": curve([trial.by_rank for trial in self.trials]),
            "recalls": RECALLS.round(2).tolist(),
            "precision_by_recall": curve([trial.by_recall for trial in self.trials]),
            "worst": [
                {"id": t.image, "average_precision": t.average_precision, "hits": t.shown}
                for t in self.worst()
            ],
        }

    def _patients(self) -> int:
        return len({trial.patient for trial in self.trials})

    def _latency(self) -> dict[str, float]:
        median, slow = np.percentile([1000 * trial.seconds for trial in self.trials], (50, 95))
        return {"median": float(median), "p95": float(slow)}


def fold_weights(trials: Sequence[ScoredQuery]) -> Floats:
    """Average over each fold's queries, then over the folds."""
    folds = np.array([trial.fold for trial in trials])
    return np.asarray(1 / np.bincount(folds)[folds])
