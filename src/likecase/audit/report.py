"""An audit as one HTML page that needs no other file."""

from collections.abc import Sequence

from likecase.audit.leakage import Leakage
from likecase.records import Hit
from likecase.render.sheet import as_text, templates


def duplicates_report(groups: Sequence[Sequence[Hit]]) -> str:
    page = templates().get_template("duplicates.html")
    return as_text(page.render(title="likecase: duplicates", groups=groups))


def leakage_report(leakage: Leakage) -> str:
    page = templates().get_template("leakage.html")
    return as_text(page.render(title=f"likecase: leakage across {leakage.field}", leakage=leakage))
