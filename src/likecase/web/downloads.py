"""Cases as a file to take away."""

from collections.abc import Sequence
from dataclasses import replace
from io import StringIO
from typing import Any, Literal

from starlette.responses import Response

from likecase.records import Hit
from likecase.render.plain import write_hits_csv
from likecase.render.sheet import as_text, contact_sheet

Format = Literal["csv", "html"]
DOWNLOAD: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}, "text/html": {}}}},
}


def download(
    cases: Sequence[Hit], kind: Format, *, title: str, identify: bool, query: Hit | None = None
) -> Response:
    if kind == "html":
        text = contact_sheet(cases, title=title, query=query, identify=identify)
    else:
        stream = StringIO("\ufeff")  # Without this mark, Excel does not read UTF-8.
        stream.seek(1)
        write_hits_csv([_with_note(case) for case in cases], stream, identify=identify)
        text = as_text(stream.getvalue())
    return Response(text, media_type=f"text/{kind}", headers=attachment(f"likecase.{kind}"))


def attachment(name: str) -> dict[str, str]:
    """The name is never a user's text."""
    return {"content-disposition": f'attachment; filename="{name}"'}


def _with_note(case: Hit) -> Hit:
    note = case.details.get("note")
    return replace(case, fields=case.fields | {"collection_note": note}) if note else case
