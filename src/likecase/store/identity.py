"""The rule for which images show the same patient.

An identity is what an image's header, tables and labels together say of its patient. Identities
are one *patient* where that is sure enough to group hits and to erase a person. They are *kin*
where it is merely possible, which is what counts when a patient must be left out.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from itertools import combinations
from typing import Literal, NamedTuple

from likecase.patient_ids import PatientId, is_placeholder
from likecase.records import Fields
from likecase.store.fields import HEADER, Layers, merged, precedence

SHARED_BY = 3
"""A header's id that tables give to this many patients is a placeholder. Two may be two visits."""
YEARS_APART = 5
OLDEST = 89
"""Anonymisers cap ages here."""

IdStatus = Literal["own", "doubtful", "shared", "void"]
"""What an id means for an identity. It names its patient; it may be the same person as another
patient with that id; several people have it; or a table has given it to somebody else."""


class Identity(NamedTuple):
    """What one image's header, tables and labels say of its patient."""

    ids: tuple[PatientId, ...]
    """The one that shows comes first."""
    in_header: PatientId | None
    stated: bool
    """Whether a person gave the first id, in a table or a label."""
    sex: str
    born: int

    @classmethod
    def of(cls, layers: Layers, born: int) -> "Identity":
        """Read the patient's fields. A placeholder in the header is no id."""
        origins = sorted(layers, key=precedence, reverse=True)
        ordered = [layers[origin] for origin in origins]
        ids: dict[str, PatientId] = {}
        for origin in origins:
            name = str(layers[origin].get("patient", ""))
            if name and not (origin == HEADER and is_placeholder(name)):
                issuers = (f.get("issuer") for f in ordered if f.get("patient", name) == name)
                ids[origin] = PatientId(name, str(next(filter(None, issuers), "")))
        sex = str(merged(layers).get("sex", ""))[:1].upper()
        distinct = tuple(dict.fromkeys(ids.values()))
        return cls(distinct, ids.get(HEADER), bool(ids.keys() - {HEADER}), sex, born)


class Resolution(NamedTuple):
    """Who an identity is."""

    patient: PatientId | None
    kin: int | None
    """The lowest number among the identities that may be the same person."""
    statuses: dict[PatientId, IdStatus]


NOBODY = Resolution(None, None, {})


def birth_year(fields: Fields) -> int:
    """Return the study's year less the age, which tells people apart; 0 if it is not known."""
    age, year = fields.get("age"), str(fields.get("date", ""))[:4]
    known = isinstance(age, int | float) and 0 < age < OLDEST and year.isdecimal()
    return int(year) - int(age) if known else 0  # type: ignore[arg-type]


def resolve(identities: Mapping[int, Identity]) -> dict[int, Resolution]:
    """Say who each identity is. With any identity, give all those that share an identifier."""
    showing: dict[PatientId, list[Identity]] = defaultdict(list)
    hiding: dict[PatientId, list[Identity]] = defaultdict(list)
    for identity in identities.values():
        for rank, each in enumerate(identity.ids):
            (hiding if rank else showing)[each].append(identity)
    rivals = {each: {other.ids[0] for other in others} for each, others in hiding.items()}
    shared = {
        each
        for each in {identity.in_header for identity in identities.values()}
        if each is not None
        and not any(other.stated for other in showing[each])
        and (len(rivals.get(each, ())) >= SHARED_BY or _differ([*showing[each], *hiding[each]]))
    }

    def patient_of(first: PatientId) -> PatientId | None:
        """A header's id leads to the name that a table gives its other images."""
        if first in shared:
            return None
        if len(rivals.get(first, ())) != 1 or any(other.stated for other in showing[first]):
            return first
        [renamed] = rivals[first]
        # An image that was filed under the wrong patient does not make the two one.
        return renamed if all(other.stated for other in showing[renamed]) else first

    def status_of(identity: Identity, each: PatientId) -> IdStatus:
        if each == identity.ids[0]:
            return "doubtful" if each in shared else "own"
        if each in shared:
            return "shared"
        if not showing[each] or patient_of(each) == identity.ids[0]:
            return "own"
        renumbered = any(other.in_header not in (None, each) for other in showing[each])
        return "void" if renumbered or each != identity.in_header else "doubtful"

    statuses = {n: {each: status_of(i, each) for each in i.ids} for n, i in identities.items()}
    kin = _kin(
        {
            number: [each for each, status in own.items() if status in ("own", "doubtful")]
            for number, own in statuses.items()
        }
    )
    return {
        n: Resolution(patient_of(i.ids[0]), kin[n], statuses[n]) if i.ids else NOBODY
        for n, i in identities.items()
    }


def _differ(identities: Collection[Identity]) -> bool:
    """Tell whether these must be several people. One year of birth outweighs a slip in the sex."""
    for (sex, born), (other_sex, other_born) in combinations({i[-2:] for i in identities}, 2):
        apart = abs(born - other_born) if born and other_born else None
        if (apart or 0) > YEARS_APART or ({sex, other_sex} == {"M", "F"} and apart not in (0, 1)):
            return True
    return False


def _kin(ids: Mapping[int, list[PatientId]]) -> dict[int, int]:
    """Join identities that share an id. An id without an issuer may be any issuer's."""
    unissued = {each.identifier for own in ids.values() for each in own if not each.issuer}
    parents = {number: number for number in ids}
    holders: dict[Hashable, int] = {}

    def root(number: int) -> int:
        while parents[number] != number:
            number = parents[number]
        return number

    for number, own in ids.items():
        for each in own:
            key = each.identifier if each.identifier in unissued else each
            lower, higher = sorted((root(number), root(holders.setdefault(key, number))))
            parents[higher] = lower
    return {number: root(number) for number in ids}
