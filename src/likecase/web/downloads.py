"""Send files: hits without identifiers unless they are asked for, and folders as zips."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated, Literal, TextIO
from zipfile import ZipFile, ZipInfo

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.responses import Response, StreamingResponse

from likecase.archive import Archive
from likecase.records import Hit
from likecase.render.anonymous import (
    COLLECTION_NAME,
    UNLISTED,
    ExportField,
    anonymise,
    chosen_fields,
    review_fields,
)
from likecase.render.plain import write_hits_csv
from likecase.render.sheet import as_text, contact_sheet
from likecase.web.activity import note_export, note_images
from likecase.web.replies import sends

DOWNLOAD, CSV, ZIP = sends("text/csv", "text/html"), sends("text/csv"), sends("application/zip")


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
        note_images(hit.id for hit in self.hits if not hit.archive)
        fields = review_fields([*self.hits, *filter(None, [self.query])])
        if self.collection_name:
            fields.append(ExportField(COLLECTION_NAME, UNLISTED, [self.collection_name]))
        return fields

    def response(self, choices: DownloadRequest) -> Response:
        hits, query, title = self.hits, self.query, self.collection_name or self.title
        own = (hit.id for hit in hits if not hit.archive)
        note_export(own, identified=choices.identify or bool(choices.include))
        if not choices.identify:
            safe = {field.name for field in self.fields() if not field.withheld}
            sent = chosen_fields(safe, choices.include, choices.exclude)
            hits, query = [anonymise(hit, sent) for hit in hits], query and anonymise(query, sent)
            title = title if COLLECTION_NAME in sent else self.title
        if choices.format == "csv":
            return csv_response("likecase", partial(write_hits_csv, hits))
        page = contact_sheet(hits, title=title, query=query, ranked=not self.collection_name)
        return Response(page, media_type="text/html", headers=attachment("likecase.html"))


def csv_response(name: str, write: Callable[[TextIO], None]) -> Response:
    write(stream := StringIO())
    text = "\ufeff" + as_text(stream.getvalue())  # Excel needs the mark to read UTF-8.
    return Response(text, media_type="text/csv", headers=attachment(f"{name}.csv"))


def attachment(name: str) -> dict[str, str]:
    """Return the header that has a browser save a reply. `name` must not be a user's text."""
    return {"content-disposition": f'attachment; filename="{name}"'}


def zipped(archive: Archive, name: str, fill: Callable[[Path], object]) -> Response:
    """Send a folder that `fill` makes as a zip. It keeps no time, since that is a date."""
    # In the archive's folder, which may be on an encrypted disk where the system's is not.
    archive.catalog.refuse_if_read_only()
    with TemporaryDirectory(prefix=".export-", dir=archive.path) as scratch:
        fill(folder := Path(scratch, name))
        packed = TemporaryFile(dir=archive.path)  # noqa: SIM115 - it ends with the response.
        with ZipFile(packed, "w") as container:
            for file in filter(Path.is_file, sorted(folder.rglob("*"))):
                member = ZipInfo(file.relative_to(scratch).as_posix())
                member.file_size = file.stat().st_size
                with file.open("rb") as source, container.open(member, "w") as target:
                    shutil.copyfileobj(source, target)
    headers = attachment(f"{name}.zip")
    return StreamingResponse(_chunks(packed), media_type="application/zip", headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk
