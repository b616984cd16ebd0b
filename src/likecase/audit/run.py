"""Run an audit: all of it, its copies alone, or its leakage alone."""

from likecase.arrays import intersect
from likecase.audit import checks
from likecase.audit.comparison import compare
from likecase.audit.copies import CopySets
from likecase.audit.findings import AuditFinding
from likecase.audit.groups import as_hits, image_groups, series_groups
from likecase.audit.leakage import Leakage, LeakageCheck
from likecase.audit.progress import OnProgress, silently
from likecase.audit.result import Audit
from likecase.audit.scope import Scope
from likecase.records import Hit
from likecase.store.catalog import Catalog
from likecase.store.filters import Where


def audit(
    catalog: Catalog,
    label: str | None,
    across: str | None,
    where: Where | None,
    *,
    only_leakage: bool = False,
    on_progress: OnProgress = silently,
) -> Audit:
    """Run every check on the images that pass a filter, or only those for leakage.

    Without `across`, a field `split` is checked if it has several values.
    """
    with catalog.read():
        scope = Scope(catalog, where, on_progress)
        label, check = scope.field_named(label, "label"), _leakage_check(scope, across)
        labels = scope.values(label) if label else {}
        findings: list[AuditFinding] = [*scope.copies, *scope.same_patient]
        unchecked = scope.unchecked()
        if check:
            findings = [*check.recorded_leaks(), *map(check.with_sides, findings)]
            unchecked += check.unchecked()
        if label:
            findings += checks.conflicts(scope, label, labels)
        leakage = check.leakage(findings, label, list(unchecked)) if check else None
        if only_leakage:
            findings = [each for each in findings if each.leaks or each.kind == "conflict"]
        else:
            doubts = checks.mislabelled(scope, label or "", labels)
            outliers = checks.outliers(scope)
            findings += [*doubts.findings, *outliers.findings]
            findings += [*checks.blanks(scope), *checks.unreadable(scope)]
            unchecked += doubts.unchecked + outliers.unchecked
    return Audit(len(scope.ids), label, unchecked, findings, leakage)


def find_leakage(catalog: Catalog, across: str, where: Where | None, label: str | None) -> Leakage:
    """Return what the values of a field share. Copies must agree on `label`, by default "label"."""
    found = audit(catalog, label or "label", across, where, only_leakage=True)
    assert found.leakage is not None
    return found.leakage


def find_duplicates(
    catalog: Catalog, *, where: Where | None = None, near: bool = True, series: bool = False
) -> list[list[Hit]]:
    """Return groups of copies. The first of each was added first, and distances are from it."""
    with catalog.read():
        ids = catalog.filters.passing(where) if where else catalog.images.ids()
        if series:
            ids = intersect(ids, catalog.images.in_longer_series())
        copies = compare(catalog, ids, silently).copies if near else CopySets(catalog, ids)
        groups = as_hits(catalog, series_groups(copies) if series else image_groups(copies))
    return [sorted(hits, key=lambda hit: hit.distance) for hits in groups]


def _leakage_check(scope: Scope, across: str | None) -> LeakageCheck | None:
    if across is None:
        usual = LeakageCheck(scope, "split")
        return usual if len(usual.sides) > 1 else None
    named = LeakageCheck(scope, scope.field_named(across, "") or "")
    named.refuse_one_side()
    return named
