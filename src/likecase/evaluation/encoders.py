"""Evaluate two encoders on one archive's labels, with the very same queries."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from likecase.archive import Archive
from likecase.errors import QueryError
from likecase.evaluation.metrics import Estimate, bootstrap
from likecase.evaluation.protocol import Cohort, Protocol
from likecase.evaluation.result import SCORES, Evaluation, fold_weights
from likecase.evaluation.run import evaluate
from likecase.locations import TRIAL_PREFIX
from likecase.search.options import Options

COMPARED = {"precision": "precision at {k}", "recall": "recall at {k}", "map": "mAP"}


@dataclass(frozen=True, eq=False)
class EncoderComparison:
    """Two encoders' evaluations, on the same queries."""

    evaluations: dict[str, Evaluation]
    """By encoder: the archive's own, and then the other."""

    def gains(self) -> dict[str, Estimate]:
        """Return what the other encoder adds to each score, from the same queries in pairs."""
        own, other = (each.trials for each in self.evaluations.values())
        patients = np.array([trial.patient for trial in own])
        gains = {}
        for name in COMPARED:
            before, after = ([getattr(t, SCORES[name]) for t in each] for each in (own, other))
            gains[name] = bootstrap(np.subtract(after, before), fold_weights(own), patients)
        return gains

    def verdict(self) -> str:
        """Say which has the higher mAP, unless chance could account for the difference."""
        (own, other), gain = self.evaluations, self.gains()["map"]
        if gain.low <= 0 <= gain.high:
            return "these labels cannot tell which is better"
        return f"{other if gain.mean > 0 else own} is better on these labels"

    def table(self) -> list[list[str]]:
        """Return a header and a row for each score, in words."""
        scores = [each.scores() for each in self.evaluations.values()]
        k = next(iter(self.evaluations.values())).options.k
        rows = [
            [
                COMPARED[name].format(k=k),
                *(str(each[name]) for each in scores),
                "{:+.1f} ({:+.1f} to {:+.1f})".format(*np.multiply(gain, 100)),
            ]
            for name, gain in self.gains().items()
        ]
        return [["", *self.evaluations, "gain, in points"], *rows]

    def as_json(self) -> dict[str, Any]:
        return {
            "encoders": {name: each.as_json() for name, each in self.evaluations.items()},
            "gains": {name: gain._asdict() for name, gain in self.gains().items()},
            "verdict": self.verdict(),
        }


def compare_encoders(
    archive: Archive,
    encoder: str,
    protocol: Protocol | str = "label",
    *,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **options: Any,
) -> EncoderComparison:
    """Like `evaluate`, with the archive's encoder and with another. The archive is not changed.

    The labelled images are encoded in a passing copy, which lies inside the archive's folder.
    """
    protocol = Protocol(protocol) if isinstance(protocol, str) else protocol
    archive.catalog.refuse_if_read_only()
    with archive.catalog.read():
        labelled = Cohort(archive.catalog, protocol, Options(where=options.get("where"))).ids
    with (
        TemporaryDirectory(prefix=TRIAL_PREFIX, dir=archive.path) as folder,
        Archive(archive.backup(Path(folder, "copy")), create=False) as copy,
    ):
        if unwanted := np.setdiff1d(copy.ids(), labelled).tolist():
            copy.remove(unwanted)
        own = str(copy.catalog.descriptors.name)
        first = evaluate(copy, protocol, on_progress=on_progress, **options)
        done = copy.reencode(encoder, on_progress=on_progress)
        if done.encoder == own:
            raise QueryError(f"{encoder} is this archive's own encoder; name another")
        if done.missing:
            path, reason = done.missing[0]
            raise QueryError(
                f"the encoders cannot be compared without the originals, and {len(done.missing):,} "
                f"cannot be read, such as {path}: {reason.split(';')[0]}"
            )
        second = evaluate(copy, protocol, on_progress=on_progress, **options)
    return EncoderComparison({own: first, str(done.encoder): second})
