"""Patient ids, and the placeholders that anonymisers give to everyone."""

import re
from collections.abc import Mapping
from typing import NamedTuple

WORDS = (
    "anon(ym(e|o|a|ous|i[sz](ed|er|iert))?)?|deid(ent(ified)?)?|unknown|unbekannt|inconnu|"
    "unidentified|removed|redacted|hidden|blinded|empty|blank|missing|default|dummy|test|"
    "none|null|nan|na|not?|available|specified|patient|pat|subject|name|id|mrn"
)
PLACEHOLDER = re.compile(rf"({WORDS})*(0*|x+|9{{4,}}|1{{5,}}|12345(6(7(8(90?)?)?)?)?)")


class PatientId(NamedTuple):
    """A patient's id, with the institution that issued it."""

    identifier: str
    issuer: str = ""
    """Empty where it is not known."""

    @classmethod
    def of(cls, header: Mapping[str, object]) -> "PatientId | None":
        """Return the id among a header's fields, unless there is none or it is a placeholder."""
        identifier = str(header.get("patient", ""))
        return (
            None if is_placeholder(identifier) else cls(identifier, str(header.get("issuer", "")))
        )


def is_placeholder(identifier: str) -> bool:
    """Tell whether a header's id names nobody: "Anonymized ID" or "000000", but not "ANON17"."""
    plain = re.sub(r"[\W_]", "", identifier.casefold())
    # A count such as "patient 0" or "TEST000" may well start at zero.
    counted = re.fullmatch(r"[a-z]+0+", plain)
    return len(plain) <= 64 and not counted and PLACEHOLDER.fullmatch(plain) is not None
