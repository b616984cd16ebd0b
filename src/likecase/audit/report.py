"""An audit as one HTML page that needs no other file."""

from collections.abc import Sequence
from dataclasses import replace

from likecase.audit.result import Audit
from likecase.records import Hit
from likecase.render.sheet import as_text, templates
from likecase.store.catalog import Catalog

PICTURED = 200
"""Findings of each section. The rest are listed."""


def duplicates_report(groups: Sequence[Sequence[Hit]]) -> str:
    """Return a page of groups of copies."""
    page = templates().get_template("duplicates.html")
    return as_text(page.render(title="likecase: duplicates", groups=groups))


def audit_report(catalog: Catalog, audit: Audit) -> str:
    """Show the first findings of each kind in pictures, with the evidence against a label."""
    shown = [each for section in audit.sections() for each in section.findings[:PICTURED]]
    ids = {hit.id for each in shown for hit in each.hits}
    ids.update(i for each in shown for hit in each.hits for i in hit.details.get("evidence", ()))
    with catalog.read():
        jpegs = catalog.images.thumbnails(list(ids))
        stored = catalog.images.existing(list(ids))
    judged = audit.label, None if audit.leakage is None else audit.leakage.field
    pictures, headings = {}, {}
    for image in stored:  # The judged fields move from a card's rows to its heading.
        fields = dict(image.fields)
        said = (f"{name}: {fields.pop(name)}" for name in judged if name and name in fields)
        headings[image.id] = ", ".join(said)
        pictures[image.id] = replace(image.as_hit(thumbnail=jpegs.get(image.id)), fields=fields)
    page = templates().get_template("audit.html")
    values = {"audit": audit, "pictures": pictures, "headings": headings}
    return as_text(page.render(title="likecase: audit", pictured=PICTURED, **values))


def audit_summary(audit: Audit) -> str:
    """Return the counts alone, for a notebook."""
    return as_text(templates().get_template("audit_summary.html").render(audit=audit))
