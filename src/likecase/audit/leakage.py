"""Find what the sides of a split have in common."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from likecase.audit.findings import (
    AuditFinding,
    FindingKind,
    Sides,
    exit_status,
    sides_in_words,
    tally,
    undismissed,
)
from likecase.audit.groups import HitGroup, as_hits
from likecase.audit.scope import FieldValues, Scope
from likecase.errors import QueryError
from likecase.records import Hit
from likecase.render.plain import hit_json
from likecase.wording import counted


@dataclass(frozen=True)
class Shared:
    """A patient, or a study or series of an unknown patient, with images on several sides."""

    name: str
    """The patient's id, or the path of the first image."""
    issuer: str | None
    sides: Sides


@dataclass(frozen=True, eq=False)
class Leakage:
    """What the values of a field have in common. It is true if anything was found."""

    field: str
    label: str | None
    unchecked: list[str]
    """What could not be checked. While there is any, finding nothing is no all-clear."""
    sides: Sides
    listed_twice: list[Hit]
    """Images that the tables put on several sides."""
    patients: list[Shared]
    series: list[Shared]
    probable_patients: list[list[Hit]]
    """Groups that probably show one patient, and lie on several sides."""
    images: list[list[Hit]]
    """Groups of copies that lie on several sides."""
    conflicts: list[list[Hit]]
    """Groups of copies whose labels disagree, on one side or several."""
    unassigned: int
    """Images with no value of the field, which are on no side."""
    anonymous: int
    """Images on a side with no known patient, whose patient could leak unseen."""

    @property
    def found(self) -> bool:
        """Whether anything is shared, or any labels conflict."""
        groups = self.probable_patients, self.images, self.conflicts
        return any((self.listed_twice, self.patients, self.series, *groups))

    @property
    def status(self) -> int:
        """0 if nothing leaks, 1 if anything does, or else 3 if that cannot be ruled out."""
        return exit_status(self.found, self.unchecked)

    def __bool__(self) -> bool:
        return self.found

    def as_json(self) -> dict[str, Any]:
        """Return it as plain values."""
        plain = {"found": self.found, **vars(self)}
        plain["listed_twice"] = [hit_json(hit) for hit in self.listed_twice]
        for name in ("patients", "series"):
            plain[name] = [asdict(shared) for shared in plain[name]]
        for name in ("probable_patients", "images", "conflicts"):
            plain[name] = [[hit_json(hit) for hit in group] for group in plain[name]]
        return plain


class LeakageCheck:
    """Sets an audit's findings against the sides of a split."""

    def __init__(self, scope: Scope, field: str) -> None:
        self._scope, self.field, self._sides_of = scope, field, scope.values(field, as_sides=True)
        self.sides = self._sides(list(self._sides_of))
        self.anonymous = sum(image in self._sides_of for image in scope.anonymous)

    def refuse_one_side(self) -> None:
        """Raise QueryError if there is no split, which would otherwise pass as sound."""
        if len(self.sides) < 2:
            raise QueryError(
                f"leakage needs two values of {self.field}, but the images have "
                + (f"only {next(iter(self.sides))}" if self.sides else "none")
            )

    def unchecked(self) -> list[str]:
        if not self.anonymous:
            return []
        return [
            f"the patient of {counted(self.anonymous, 'image')} is not known, and looks reveal "
            "only some of the patients who leak; add a patient column in a case table"
        ]

    def with_sides(self, finding: AuditFinding) -> AuditFinding:
        """Return a group of copies, or a probable patient, with the sides that it lies on."""
        sides = self._sides(self._scope.covered(finding))
        summary = finding.summary + f": {sides_in_words(sides)}" * (len(sides) > 1)
        return replace(finding, sides=sides, summary=summary)

    def recorded_leaks(self) -> list[AuditFinding]:
        """Return the images, patients and series that are on record as lying on several sides."""
        catalog, sides_of = self._scope.catalog, self._sides_of
        found: list[tuple[AuditFinding, HitGroup]] = []
        for image in sorted(image for image, sides in sides_of.items() if sides[1:]):
            summary = f"one image is listed under {' and '.join(sides_of[image])}"
            found.append((self._finding("listed_twice", summary, [image]), {image: {}}))
        for person, own in self._scope.members.items():
            placed = [image for image in own if image in sides_of]
            if len(placed) < 2 or len(self._sides(placed)) < 2:
                continue
            if person > 0:
                name, issuer = catalog.patients.name_of_kin(person)
                finding = self._finding(
                    "shared_patient", f"patient {name}" + f" ({issuer})" * bool(issuer), own
                )
            else:
                name, issuer = str(self._scope.images[own[0]].path), ""
                finding = self._finding("shared_series", f"the study or series of {name}", own)
            firsts = {sides_of[image]: image for image in reversed(placed)}
            summary = f"{finding.summary}: {sides_in_words(finding.sides)}"
            finding = replace(finding, summary=summary, name=name, issuer=issuer or None)
            found.append((finding, {image: {} for image in sorted(firsts.values())}))
        hits = as_hits(catalog, [group for _, group in found])
        return [replace(each, hits=own) for (each, _), own in zip(found, hits, strict=True)]

    def leakage(
        self, findings: list[AuditFinding], label: str | None, unchecked: list[str]
    ) -> Leakage:
        """Sum up the findings that cross the split."""
        leaks = [each for each in findings if each.leaks]
        patients, series = (
            [Shared(each.name or "", each.issuer, each.sides) for each in undismissed(leaks, kind)]
            for kind in ("shared_patient", "shared_series")
        )
        return Leakage(
            *(self.field, label, unchecked, self.sides),
            listed_twice=[each.hits[0] for each in undismissed(leaks, "listed_twice")],
            patients=patients,
            series=series,
            probable_patients=[each.hits for each in undismissed(leaks, "same_patient")],
            images=[each.hits for each in undismissed(leaks, "copies")],
            conflicts=[each.hits for each in undismissed(findings, "conflict")],
            unassigned=len(self._scope.ids) - len(self._sides_of),
            anonymous=self.anonymous,
        )

    def _finding(self, kind: FindingKind, summary: str, images: list[int]) -> AuditFinding:
        sides = self._sides(images)
        return AuditFinding(kind, summary, sides=sides, about=f"{self.field}={','.join(sides)}")

    def _sides(self, images: list[int]) -> Sides:
        return sides_among(images, self._sides_of)


def sides_among(images: list[int], values: FieldValues) -> Sides:
    """Count how many of some images have each value."""
    return tally(side for image in images for side in values.get(image, ()))
