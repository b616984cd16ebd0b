"""Check single images and files: for wrong labels, outliers, blanks, and what was not read."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from likecase.audit import labels
from likecase.audit.findings import AuditFinding, FindingKind, sides_in_words, undismissed
from likecase.audit.groups import HitGroup, as_hits
from likecase.audit.leakage import sides_among
from likecase.audit.outliers import FEWEST, find_outliers
from likecase.audit.scope import FieldValues, Scope
from likecase.locations import inside
from likecase.records import SEVERAL, Problem
from likecase.wording import counted

WITNESSES = 5
QUOTED = 10
NO_FAILURE = "skipped", "outlines", "withheld"


class CheckResult(NamedTuple):
    """What a check found, and sentences on what it could not check."""

    findings: list[AuditFinding]
    unchecked: list[str]


def conflicts(scope: Scope, label: str, values: FieldValues) -> list[AuditFinding]:
    """Return the copies whose labels disagree, and the images that are listed with several."""
    groups = [each.hits for each in undismissed(scope.copies)]
    grouped = {hit.id for hits in groups for hit in hits}
    lone = sorted(image for image, own in values.items() if own[1:] and image not in grouped)
    found = []
    for hits in groups + as_hits(scope.catalog, [{image: {}} for image in lone]):
        if len(given := sides_among([hit.id for hit in hits], values)) > 1:
            summary = f"one picture has several values of {label}: {sides_in_words(given)}"
            found.append(
                AuditFinding("conflict", summary, hits, about=f"{label}={','.join(given)}")
            )
    return found


def mislabelled(scope: Scope, label: str, values: FieldValues) -> CheckResult:
    """Find the images whose neighbours speak for another label."""
    single = {i: own[0] for i, own in values.items() if not own[1:] and SEVERAL not in own[0]}
    names, near = sorted(set(single.values())), scope.comparison.near
    if len(names) < 2 or near is None:
        return CheckResult([], [])
    scope.on_progress("Judging labels", 0, len(single))
    numbers = {name: number for number, name in enumerate(names)}
    classes = np.array([numbers.get(single.get(image, ""), -1) for image in near.ids.tolist()])
    doubts = labels.doubts(near, scope.comparison.whitened(), classes)
    found = []
    for doubt in doubts.found:
        row, likelier = doubt.rows[0], names[doubt.likelier]
        image, voters = int(near.ids[row]), near.ids[near.rows[row, doubt.voters]].tolist()
        votes = Counter(single[voter] for voter in voters[:QUOTED])
        whole = f" on {len(doubt.rows)} slices" * (len(doubt.rows) > 1)
        summary = (
            f"{label} is {single[image]}{whole}, but {likelier} is likelier; the {votes.total()} "
            f"nearest: {', '.join(f'{count} {name}' for name, count in votes.most_common())}"
        )
        details = {
            "label": single[image],
            "likelier": likelier,
            "doubt": round(doubt.lead, 3),
            "votes": dict(votes.most_common()),
            "evidence": [voter for voter in voters if single[voter] == likelier][:WITNESSES],
            "images": sorted(near.ids[doubt.rows].tolist()),
        }
        found.append((image, summary, details, f"{label}={single[image]}"))
    return CheckResult(
        _single_findings(scope, "mislabelled", found), _unjudged(doubts, label, len(values))
    )


def _unjudged(doubts: labels.Doubts, label: str, labelled: int) -> list[str]:
    """Say where the labels could not be judged, so that few doubts are no all-clear."""
    if doubts.judged and doubts.agreement < labels.WEAK_AGREEMENT:
        how = "says nothing" if doubts.agreement < labels.LEAST_AGREEMENT else "says little"
        return [
            f"most wrong values of {label}, since how an image looks {how} of it "
            f"(its neighbours' vote has a kappa of {doubts.agreement:.2f})"
        ]
    if 2 * doubts.judged < labelled:
        return [
            f"{label} of {counted(labelled - doubts.judged, 'image')}, which have several values "
            "or too few labelled neighbours"
        ]
    return []


def outliers(scope: Scope) -> CheckResult:
    """Find the images and series that look like none of the others."""
    near = scope.comparison.near
    if near is None or (found := find_outliers(near)) is None:
        return CheckResult([], [f"outliers, which need {FEWEST} series or pictures that differ"])
    said = []
    for row, ratio, images in found:
        which = f"this series of {images} slices" if images > 1 else "it"
        summary = f"{which} is {ratio:.1f} times as far from its neighbours as is usual"
        said.append((int(near.ids[row]), summary, {"ratio": round(ratio, 2)}, ""))
    return CheckResult(_single_findings(scope, "outlier", said), [])


def blanks(scope: Scope) -> list[AuditFinding]:
    """Return the pictures and whole series that show nothing. A volume may end in empty slices."""
    series: dict[int, list[int]] = {}
    for image in scope.images.values():
        if image.role == "blank":
            series.setdefault(image.series, []).append(image.id)
    found = []
    for stack in scope.catalog.images.stacks(series):
        shown = np.flatnonzero(np.array(stack.roles) != "blank")
        own = series[stack.series]
        if not len(shown):
            summary = f"all {len(own)} slices show nothing" if own[1:] else "it shows nothing"
            found.append((own[0], summary, {"images": own}, ""))
        elif gaps := sorted(set(own).intersection(stack.ids[shown[0] : shown[-1]].tolist())):
            summary = f"{counted(len(gaps), 'slice')} in the midst of its series, with nothing on"
            found.append((gaps[0], summary, {"images": gaps}, ""))
    return _single_findings(scope, "blank", found)


def unreadable(scope: Scope) -> list[AuditFinding]:
    """Return the files that should have held a scan. They have no fields, so no filter applies."""
    sources = scope.catalog.sources
    return [
        AuditFinding(
            "unreadable", reason, name=str(path), source=source, file_verdict=state.verdict
        )
        for source, (location, state) in sources.states(sources.with_left_out()).items()
        for path, reason in (
            Problem(inside(location, member), reason)
            for kind, member, reason in state.left_out
            if kind not in NO_FAILURE
        )
    ]


def _single_findings(
    scope: Scope, kind: FindingKind, found: list[tuple[int, str, dict[str, Any], str]]
) -> list[AuditFinding]:
    """Make a finding of each (image, summary, details, about)."""
    groups: list[HitGroup] = [
        {i: {"details": {**more, "summary": text}}} for i, text, more, _ in found
    ]
    return [
        AuditFinding(kind, summary, hits, about=about)
        for (_, summary, _, about), hits in zip(found, as_hits(scope.catalog, groups), strict=True)
    ]
