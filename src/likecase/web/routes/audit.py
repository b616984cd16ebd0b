"""Routes that audit a data set, and remember what a person makes of each finding."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from likecase.audit.findings import AuditFinding, FindingKind, Verdict, give_verdict
from likecase.audit.progress import OnProgress
from likecase.records import Hit
from likecase.search.filter_text import parse_filters
from likecase.web.bodies import Body, Id, Name, Text, UrlFilters
from likecase.web.jobs import ProgressReply
from likecase.web.limits import MAX_PAGE
from likecase.web.replies import HitReply, Reply, hit_reply
from likecase.web.roles import EDITOR, READER
from likecase.web.state import AppState, State

if TYPE_CHECKING:
    from likecase.audit.result import Audit, AuditSection

router = APIRouter(tags=["auditing"], dependencies=READER)
SHOWN_FINDINGS, SHOWN_IMAGES, SHOWN_EVIDENCE = 200, 8, 3


class DuplicatesReply(Reply):
    total: int
    groups: list[list[HitReply]]
    """The first 500."""


class CrossingReply(Reply):
    """A patient or a series that has images on several sides of a split."""

    name: str
    """A patient's id, or the path of a series' first image."""
    issuer: str | None
    sides: dict[str, int]


class LeakageReply(Reply):
    found: bool
    field: str
    label: str | None
    unchecked: list[str]
    """What could not be checked. While there is any, finding nothing is no all-clear."""
    sides: dict[str, int]
    """How many images have each value of the field."""
    listed_twice: list[HitReply]
    """The first 500 of the images that the tables put on several sides."""
    patients: list[CrossingReply]
    series: list[CrossingReply]
    """Of unknown patients."""
    probable_patients: DuplicatesReply
    images: DuplicatesReply
    """Copies that lie on several sides."""
    conflicts: DuplicatesReply
    """Copies whose labels disagree."""
    unassigned: int
    anonymous: int


class VerdictRequest(Body):
    """`kind`, `about`, `images` and `source` are the finding's."""

    kind: FindingKind
    about: Text = ""
    images: Annotated[list[Id], Field(max_length=100_000)] = Field([])
    source: Id | None = None
    verdict: Verdict | None
    """Null makes it open again."""


class AuditFindingReply(Reply):
    kind: FindingKind
    summary: str
    verdict: Verdict | None
    about: str
    name: str | None
    """A shared patient's id, or the path of a shared series or of an unreadable file."""
    source: int | None
    images: list[int]
    hits: list[HitReply]
    """Eight of `images` at most, with every side and label among them if they fit."""
    evidence: list[HitReply]
    """Against a label: near images that have the likelier one."""


class SectionReply(Reply):
    key: str
    title: str
    total: int
    open: int
    findings: list[AuditFindingReply]
    """The first 200, those without a verdict leading."""


class ReportReply(Reply):
    unchecked: list[str]
    """What could not be checked. While there is any, finding nothing is no all-clear."""
    conclusion: str
    revision: int
    """The archive's, when the audit began."""
    label: str | None
    across: str | None
    sections: list[SectionReply]


class AuditReply(Reply):
    progress: ProgressReply | None
    """Ask again while this is given."""
    report: ReportReply | None


@router.get("/audit", response_model=AuditReply)
def audit(
    state: State, where: UrlFilters, label: Name = "label", across: Name | None = None
) -> Any:
    """Copies, leakage, wrong labels, outliers, and blank or unreadable images."""
    filters = parse_filters(where)
    archive = state.archive

    def run(note: OnProgress) -> tuple[int, "Audit"]:
        return archive.catalog.revision, archive.audit(
            label, across, where=filters, on_progress=note
        )

    if isinstance(done := state.jobs.poll(("audit", label, across, *where), run), ProgressReply):
        return {"progress": done, "report": None}
    revision, found = done
    side = None if found.leakage is None else found.leakage.field
    report = {
        "revision": revision,
        "unchecked": found.unchecked,
        "conclusion": found.conclusion(),
        "label": found.label,
        "across": side,
        "sections": [_section(state, section, [side, found.label]) for section in found.sections()],
    }
    return {"progress": None, "report": report}


@router.put("/audit/verdict", status_code=204, dependencies=EDITOR)
def set_verdict(state: State, body: VerdictRequest) -> None:
    """Confirm or dismiss a finding. Nothing is deleted."""
    give_verdict(state.archive.catalog, **dict(body))


@router.get("/duplicates", response_model=DuplicatesReply)
def duplicates(state: State, where: UrlFilters, near: bool = True, series: bool = False) -> Any:
    """Groups of copies: of images, or of whole series. Without `near`, exact ones only."""
    return _copies(state.archive.duplicates(where=parse_filters(where), near=near, series=series))


@router.get("/leakage", response_model=LeakageReply)
def leakage(state: State, across: Name, where: UrlFilters, label: Name | None = None) -> Any:
    """The patients and images that the values of a field, such as `split`, share."""
    leaks = state.archive.leakage(across, where=parse_filters(where), label=label)
    groups = {n: _copies(getattr(leaks, n)) for n in ("probable_patients", "images", "conflicts")}
    twice = [hit_reply(hit) for hit in leaks.listed_twice[:MAX_PAGE]]
    return vars(leaks) | groups | {"found": leaks.found, "listed_twice": twice}


def _section(state: AppState, section: "AuditSection", telling: list[str | None]) -> Any:
    """Return a section's first findings. The unjudged lead, so judging brings up the rest."""
    key, title, findings = section
    waiting = [each for each in findings if each.verdict is None]
    shown = [*waiting, *(each for each in findings if each.verdict)][:SHOWN_FINDINGS]
    counts = {"total": len(findings), "open": len(waiting)}
    return {
        "key": key,
        "title": title,
        **counts,
        "findings": [_finding(state, f, telling) for f in shown],
    }


def _finding(state: AppState, finding: AuditFinding, telling: list[str | None]) -> dict[str, Any]:
    witnesses = finding.hits[0].details.get("evidence", [])[:SHOWN_EVIDENCE] if finding.hits else []
    evidence = state.archive.catalog.images.existing(witnesses) if witnesses else []
    return {name: getattr(finding, name) for name in ("kind", "summary", "verdict", "about")} | {
        "name": finding.name,
        "source": finding.source,
        "images": [hit.id for hit in finding.hits],
        "hits": [hit_reply(hit) for hit in _varied(finding.hits, telling)[:SHOWN_IMAGES]],
        "evidence": [hit_reply(image.as_hit()) for image in evidence],
    }


def _varied(hits: list[Hit], fields: list[str | None]) -> list[Hit]:
    """Order hits so that each set of values of some fields comes once before any comes again."""
    alike = defaultdict(list)
    for hit in hits:
        alike[tuple(hit.fields.get(name) for name in fields if name)].append(hit)
    return [hit for row in zip_longest(*alike.values()) for hit in row if hit]


def _copies(groups: Sequence[Sequence[Hit]]) -> dict[str, Any]:
    shown = [[hit_reply(case) for case in group] for group in groups[:MAX_PAGE]]
    return {"total": len(groups), "groups": shown}
