"""Send hits as a CSV file or a contact sheet, without identifiers unless they are asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response

from likecase.records import Hit
from likecase.render.anonymous import UNLISTED, ExportField, anonymise, review_fields
from likecase.render.plain import write_hits_csv
from likecase.render.sheet import as_text, contact_sheet

DOWNLOAD: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}, "text/html": {}}}},
}
COLLECTION_NAME = "collection_name"
"""The name under which a collection's own name, the title of its sheet, is listed and picked."""


class DownloadRequest(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    format: Literal["csv", "html"] = "csv"
    identify: bool = False
    """Send paths and every field. Otherwise only the fields that are known to be safe go."""
    include: list[str] = Field([])
    """Fields to send although they are not known to be safe."""
    exclude: list[str] = Field([])
    """Safe fields to leave out."""


DownloadChoices = Annotated[DownloadRequest, Query()]


@dataclass(frozen=True)
class Download:
    """The hits of a search or a collection, on their way into a file."""

    hits: Sequence[Hit]
    title: str
    """Never a user's text."""
    query: Hit | None = None
    collection_name: str | None = None

    def fields(self) -> list[ExportField]:
        """Return all that may be picked for the file, the safe fields first."""
        fields = review_fields([*self.hits, *filter(None, [self.query])])
        if self.collection_name:
            fields.append(ExportField(COLLECTION_NAME, UNLISTED, [self.collection_name]))
        return fields

    def response(self, choices: DownloadRequest) -> Response:
        hits, query, title = self.hits, self.query, self.collection_name or self.title
        if not choices.identify:
            safe = {field.name for field in self.fields() if not field.withheld}
            sent = (safe | _field_names(choices.include)) - _field_names(choices.exclude)
            hits, query = [anonymise(hit, sent) for hit in hits], query and anonymise(query, sent)
            title = title if COLLECTION_NAME in sent else self.title
        if choices.format == "html":
            text = contact_sheet(hits, title=title, query=query)
        else:
            stream = StringIO()
            write_hits_csv(hits, stream)
            text = "\ufeff" + as_text(stream.getvalue())  # Excel needs the mark to read UTF-8.
        headers = attachment(f"likecase.{choices.format}")
        return Response(text, media_type=f"text/{choices.format}", headers=headers)


def attachment(name: str) -> dict[str, str]:
    """Return the header that has a browser save a reply. `name` must not be a user's text."""
    return {"content-disposition": f'attachment; filename="{name}"'}


def _field_names(names: Sequence[str]) -> set[str]:
    return {name.strip().lower() for name in names}
