"""Read one source into messages. This runs where a crash costs that source alone."""

from collections.abc import Iterator
from pathlib import Path

from likecase.errors import ContoursError, NotAnImageError, ReadError, UnavailableError
from likecase.features.extract import extract
from likecase.ingest.jobs import Finished, Job, Kind, LeftOut, Message, Seen
from likecase.io.parts import Part, open_parts
from likecase.store.sources import stamp_of

MASK = "a mask or label map; name it in the mask column of a case table to import its regions"
KINDS: dict[type[ReadError], Kind] = {
    ContoursError: "outlines",
    NotAnImageError: "skipped",
    UnavailableError: "unavailable",
}


def read_job(job: Job) -> Iterator[Message]:
    path = Path(job.location)
    members: dict[str, range] = {}
    with open_parts(path) as (parts, errors):
        yield from (_left_out(error, path) for error in errors)
        total = sum(part.count for part in parts)
        if not parts and not errors:
            yield LeftOut("skipped", "", "holds no images")
        for part in parts:
            member = part.entry.member
            if part.header.role == "mask" and part.header.fields.get("modality") == "SEG":
                yield LeftOut("outlines", member, "")
            elif part.header.role == "mask" and (member or not job.named):
                yield LeftOut("skipped", member, MASK)
            else:
                members[member] = range(part.first, part.first + part.count)
                if member not in job.done:
                    yield from _read_part(job, part, total)
        companions = {str(file) for part in parts for file in part.entry.companions}
    yield Finished(members, {file: stamp_of(file)[0] for file in companions})


def _read_part(job: Job, part: Part, total: int) -> Iterator[Message]:
    pages = [p for p in range(part.count) if job.frames is None or part.first + p in job.frames]
    try:
        for page, image in zip(pages, part.images(pages), strict=True):
            with part.entry.guard():
                seen = Seen(part.entry.member, page, image.frame, total, *extract(image))
            yield seen
    except ReadError as error:
        yield _left_out(error, part.entry.path)._replace(member=part.entry.member)


def _left_out(error: ReadError, source: Path) -> LeftOut:
    inside = source in error.path.parents
    member = error.path.relative_to(source).as_posix() if inside else ""
    return LeftOut(KINDS.get(type(error), "failed"), member, error.reason)
