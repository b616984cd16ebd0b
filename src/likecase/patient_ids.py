"""Recognise the patient ids that anonymisers give to everyone."""

import re

WORDS = (
    "anon(ym(e|o|a|ous|i[sz](ed|er|iert))?)?|deid(ent(ified)?)?|unknown|unbekannt|inconnu|"
    "unidentified|removed|redacted|hidden|blinded|empty|blank|missing|default|dummy|test|"
    "none|null|nan|na|not?|available|specified|patient|pat|subject|name|id|mrn"
)
PLACEHOLDER = re.compile(rf"({WORDS})*(0*|x+|9{{4,}}|1{{5,}}|12345(6(7(8(90?)?)?)?)?)")


def is_placeholder(identifier: str) -> bool:
    """Tell whether a header's id names nobody: "Anonymized ID" or "000000", but not "ANON17"."""
    plain = re.sub(r"[\W_]", "", identifier.casefold())
    # A count such as "patient 0" or "TEST000" may well start at zero.
    counted = re.fullmatch(r"[a-z]+0+", plain)
    return len(plain) <= 64 and not counted and PLACEHOLDER.fullmatch(plain) is not None
