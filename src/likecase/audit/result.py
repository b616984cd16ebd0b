"""An audit's one report."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from likecase.audit.findings import (
    TITLES,
    AuditFinding,
    FindingKind,
    exit_status,
    sides_in_words,
    undismissed,
)
from likecase.audit.leakage import Leakage
from likecase.locations import is_url
from likecase.records import Problem
from likecase.render.hits import Hits
from likecase.render.tables import data_frame, with_fields
from likecase.wording import counted

if TYPE_CHECKING:
    import pandas as pd


class AuditSection(NamedTuple):
    key: str
    """A `FindingKind`, or "leakage" for the findings that cross the split."""
    title: str
    findings: list[AuditFinding]


@dataclass(frozen=True, eq=False)
class Audit:
    """What is wrong with a data set. The lists of hits leave out what a person has dismissed."""

    images: int
    label: str | None
    unchecked: list[str]
    """What could not be checked. While there is any, finding nothing is no all-clear."""
    findings: list[AuditFinding] = field(repr=False)
    leakage: Leakage | None = field(repr=False)
    """None if there is no split."""

    @property
    def copies(self) -> list[Hits]:
        """Groups of images that are one picture."""
        return [
            Hits(each.hits, method="duplicates") for each in undismissed(self.findings, "copies")
        ]

    @property
    def same_patient(self) -> list[Hits]:
        """Groups that probably show one patient, with one image for each study or series."""
        found = undismissed(self.findings, "same_patient")
        return [Hits(each.hits, method="audit") for each in found]

    @property
    def mislabelled(self) -> Hits:
        """The most doubtful first. `details` has the `likelier` label, and its `evidence`."""
        return self._hits("mislabelled")

    @property
    def outliers(self) -> Hits:
        """The strangest first."""
        return self._hits("outlier")

    @property
    def blank(self) -> Hits:
        """One image for each picture or series that shows nothing, or has a gap."""
        return self._hits("blank")

    @property
    def unreadable(self) -> list[Problem]:
        """The files that `add` could not read, and why."""
        paths = ((e.name or "", e.summary) for e in undismissed(self.findings, "unreadable"))
        return [Problem(path if is_url(path) else Path(path), reason) for path, reason in paths]

    @property
    def found(self) -> bool:
        """Whether there is any finding that nobody has dismissed."""
        return bool(undismissed(self.findings))

    @property
    def status(self) -> int:
        """0 if all is well, 1 if anything was found, or else 3 if something was not checked."""
        return exit_status(self.found, self.unchecked)

    def sections(self) -> list[AuditSection]:
        """Return the findings by kind, those that leak first. No section is empty."""
        leaks = [each for each in self.findings if each.leaks]
        found = (
            [AuditSection("leakage", f"Leakage across {self.leakage.field}", leaks)]
            if leaks and self.leakage is not None
            else []
        )
        for kind, title in TITLES.items():
            if own := [each for each in self.findings if each.kind == kind and not each.leaks]:
                found.append(AuditSection(kind, title, own))
        return found

    def conclusion(self) -> str:
        """Return the outcome in one sentence, which never passes over what was not checked."""
        count = len(undismissed(self.findings))
        text = f"{counted(count, 'finding') if count else 'nothing found'} in "
        text += counted(self.images, "image")
        if self.leakage is not None:
            none = "leakage cannot be ruled out" if self.leakage.unchecked else "no leakage found"
            outcome = "leakage found" if self.leakage else none
            text += f"; {outcome} among {sides_in_words(self.leakage.sides)}"
            if self.leakage.unassigned:
                text += f", and {self.leakage.unassigned:,} on no side"
        return text + "; not everything could be checked" * bool(self.unchecked)

    def as_json(self) -> dict[str, Any]:
        """Return it as plain values, dismissed findings too."""
        leakage = self.leakage
        return {
            "unchecked": self.unchecked,
            "found": self.found,
            "conclusion": self.conclusion(),
            "images": self.images,
            "label": self.label,
            "across": None if leakage is None else leakage.field,
            "leakage": None if leakage is None else leakage.found,
            "sides": {} if leakage is None else leakage.sides,
            "findings": [each.as_json() for each in self.findings],
        }

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield a flat row for what was not checked, and for each image of each finding."""
        for text in self.unchecked:
            yield {"finding": None, "kind": "unchecked", "summary": text}
        for number, each in enumerate(self.findings, 1):
            own: dict[str, Any] = {"finding": number, "kind": each.kind, "summary": each.summary}
            own |= {"leaks": each.leaks, "verdict": each.verdict}
            for hit in each.hits:
                said = {name: hit.details.get(name) for name in ("likelier", "doubt")}
                place = {"id": hit.id, "path": str(hit.path), "frame": hit.frame}
                yield with_fields(own | place | said, hit.fields)
            if not each.hits:
                yield own | {"path": each.name}

    def to_pandas(self) -> "pd.DataFrame":
        """Return `rows` as a table."""
        return data_frame(self.rows(), ["finding", "kind", "summary"])

    def _hits(self, kind: FindingKind) -> Hits:
        return Hits((each.hits[0] for each in undismissed(self.findings, kind)), method="audit")

    def _repr_html_(self) -> str:
        from likecase.audit.report import audit_summary

        return audit_summary(self)
