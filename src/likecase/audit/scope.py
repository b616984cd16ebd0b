"""The images that an audit or a split looks at: whose they are, and what their fields say."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likecase.arrays import Integers
from likecase.audit.comparison import Comparison, compare
from likecase.audit.findings import AuditFinding
from likecase.audit.groups import HitGroup, as_hits, image_groups
from likecase.audit.progress import OnProgress, silently
from likecase.audit.same_patient import Link, probable_patients
from likecase.records import SEVERAL, Value, plain_name
from likecase.store.adding import unfinished_add
from likecase.store.catalog import Catalog
from likecase.store.fields import DISPUTED, LABEL, Layers, fold, precedence
from likecase.store.filters import CASE_SENSITIVE, Where
from likecase.wording import counted

FieldValues = dict[int, tuple[str, ...]]
"""Each image's value of a field; several where the tables that list it disagree."""


class Scope:
    """The images that pass a filter, with their patients and copies. Use it in one transaction."""

    def __init__(
        self, catalog: Catalog, where: Where | None, on_progress: OnProgress = silently
    ) -> None:
        self.catalog, self.on_progress = catalog, on_progress
        self._unfinished = unfinished_add(catalog)
        self.ids: Integers = catalog.filters.passing(where) if where else catalog.images.ids()
        self.images = {image.id: image for image in catalog.images.existing(self.ids)}

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.catalog, self.ids, self.on_progress)

    @cached_property
    def people(self) -> dict[int, int]:
        """A number for each image's patient. It is negative without an id: one for each study."""
        studies: dict[int, int] = {}
        kin = self.catalog.patients.kin_groups(self.ids).tolist()
        return {
            image.id: studies.setdefault(image.study, own) if own < 0 and image.study else own
            for image, own in zip(self.images.values(), kin, strict=True)
        }

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """The images of each of `people`."""
        members = defaultdict(list)
        for image, person in self.people.items():
            members[person].append(image)
        return members

    @cached_property
    def anonymous(self) -> list[int]:
        """The images that show something, and whose patient no id names."""
        unknown = (image for image, person in self.people.items() if person < 0)
        return [image for image in unknown if self.images[image].role != "blank"]

    @cached_property
    def copies(self) -> list[AuditFinding]:
        findings = []
        for hits in as_hits(self.catalog, image_groups(self.comparison.copies)):
            exact = len({self.comparison.copies.original[hit.id] for hit in hits}) == 1
            summary = f"{len(hits)} images {'with the same pixels' if exact else 'of one picture'}"
            findings.append(AuditFinding("copies", summary, sorted(hits, key=lambda h: h.distance)))
        return findings

    @cached_property
    def links(self) -> list[Link]:
        self.on_progress("Looking for the same patient", 0, len(self.anonymous))
        return self.comparison.links(np.array(self.anonymous, np.int64))

    @cached_property
    def same_patient(self) -> list[AuditFinding]:
        groups: list[HitGroup] = [
            {image: {} for image in group} for group in probable_patients(self.links, self.people)
        ]
        findings = []
        for hits in as_hits(self.catalog, groups):
            count = sum(len(self.members[self.people[hit.id]]) for hit in hits)
            summary = f"{counted(count, 'image')} that probably show one patient"
            findings.append(AuditFinding("same_patient", summary, hits))
        return findings

    def covered(self, finding: AuditFinding) -> list[int]:
        """Return all the images that a group of copies, or a probable patient, stands for."""
        shown = [hit.id for hit in finding.hits]
        if finding.kind == "copies":
            return shown
        return [image for each in shown for image in self.members[self.people[each]]]

    def field_named(self, name: str | None, usual: str) -> str | None:
        """Return a field's name as stored. Only the usual one may be missing."""
        terms = self.catalog.terms
        for stored in (name.strip().lower(), plain_name(name)) if name else ():
            if terms.has_field(DISPUTED + stored):
                return stored
        if name is None or (name == usual and not terms.has_field(usual)):
            return None
        return terms.known_field(name)

    def values(self, field: str, *, as_sides: bool = False) -> FieldValues:
        """Return the images' values, with one spelling for all that a filter takes as equal.

        As sides, train|test is two values, and so are those of two tables that list a side each.
        """
        spellings: dict[Value, str] = {}
        given: dict[int, Sequence[Value]] = {
            image: value.split(SEVERAL) if as_sides and isinstance(value, str) else [value]
            for image, value in self.catalog.terms.values(field).items()
        }
        given |= self._listings(field, as_sides=as_sides)
        return {
            image: tuple(
                dict.fromkeys(
                    spellings.setdefault(each if field in CASE_SENSITIVE else fold(each), str(each))
                    for each in own
                )
            )
            for image, own in given.items()
            if image in self.images
        }

    def unchecked(self) -> list[str]:
        """Return why the images may not be all, or could not be compared."""
        found = []
        if (unfinished := self._unfinished or unfinished_add(self.catalog)) == "running":
            found.append("indexing is under way, so images may be missing; wait for its end")
        elif unfinished:
            found.append("the last add was stopped, so images may be missing; run it again")
        shown = [image for image in self.images.values() if image.role != "blank"]
        if len(shown) < 2:
            found.append(f"nothing was compared, with {counted(len(shown), 'image')} to look at")
        elif bare := sum(image.digest is None for image in shown):
            found.append(
                f"altered copies of the {counted(bare, 'image')} added as vectors, since there "
                "are no pixels to compare"
            )
        return found

    def _listings(self, field: str, *, as_sides: bool) -> dict[int, list[Value]]:
        """Return the values of the images that tables list with several, unless a label decides."""
        found: dict[int, list[Value]] = {}
        in_several = {}
        for image in self.images.values():
            text = image.layers_json
            if text.count('"table ') < 2 and DISPUTED not in text:  # Far quicker than parsing.
                continue
            if field in (layers := image.layers).get(LABEL, {}):
                continue
            cells = _cells(layers, field)
            if disputed := _cells(layers, DISPUTED + field):
                found[image.id] = [
                    v for each in disputed.values() for v in str(each).split(SEVERAL)
                ]
            elif as_sides and len(set(map(fold, cells.values()))) > 1:
                in_several[image.id] = cells
        # Tables with a side in common are versions of one split, and the later one holds.
        sides = defaultdict(set)
        for each in self.images.values() if in_several else ():
            for table, value in _cells(each.layers, field).items():
                sides[table].add(fold(value))
        return found | {
            image: list(cells.values())
            for image, cells in in_several.items()
            if not set.intersection(*(sides[table] for table in cells))
        }


def _cells(layers: Layers, field: str) -> dict[int, Value]:
    """Return what each table says of a field."""
    said = ((precedence(origin)[2], fields) for origin, fields in layers.items())
    return {table: fields[field] for table, fields in said if table and field in fields}
