"""Read one source into messages. This runs where a crash costs that source alone."""

from collections.abc import Iterator

from likecase.errors import ContoursError, NotAnImageError, ReadError, UnavailableError
from likecase.features.display import scan_levels
from likecase.features.extract import extract
from likecase.features.lesion.details import stands_alone
from likecase.features.lesion.spots import spots_of
from likecase.geometry import position_affine
from likecase.io.entry import Entry
from likecase.io.mask_detection import are_drawings
from likecase.io.parts import Part, open_parts
from likecase.io.remote.retrying import UnreachableError, with_retries
from likecase.records import Image
from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut, Message, SkipKind

MASK = "a mask or label map; name it in the mask column of a case table to import its regions"
KINDS: dict[type[ReadError], SkipKind] = {
    ContoursError: "outlines",
    NotAnImageError: "skipped",
    UnavailableError: "unavailable",
    UnreachableError: "unreachable",
}


def read_job(job: Job) -> Iterator[Message]:
    """Yield a message for each image of a file and for each part left out, then `Finished`."""
    entry = Entry(job.location, content=job.content)
    members: dict[str, range] = {}
    try:
        with_retries(entry.check_exists)
    except ReadError as error:
        yield _left_out("", error)
    else:
        yield from _read_entry(job, entry, members)
    yield Finished(members, entry.companions)


def _read_entry(job: Job, entry: Entry, members: dict[str, range]) -> Iterator[Message]:
    with open_parts(entry) as (parts, errors):
        yield from map(_left_out, errors, errors.values())
        total = sum(part.count for part in parts)
        if not parts and not errors:
            yield LeftOut("skipped", "", "holds no images")
        for part in parts:
            member = part.entry.member
            if part.header.role == "mask" and part.header.fields.get("modality") == "SEG":
                yield LeftOut("outlines", member, "")
            elif part.header.role == "mask" and not _is_asked_for(job, part):
                yield LeftOut("skipped", member, MASK)
            else:
                members[member] = range(part.first, part.first + part.count)
                if member not in job.done:
                    yield from _read_part(job, part, total, members)


def _read_part(job: Job, part: Part, total: int, members: dict[str, range]) -> Iterator[Message]:
    pages = [p for p in range(part.count) if job.frames is None or part.first + p in job.frames]
    if not pages:
        return
    try:
        for page, image in zip(pages, part.images(pages), strict=True):
            if not _is_asked_for(job, part) and _is_wrapped_mask(part, image):
                del members[part.entry.member]
                raise NotAnImageError(part.entry.location, MASK)
            with part.entry.guard():
                levels = scan_levels(image)
                kept, picture = extract(image, levels)
                alone = stands_alone(image, frames=part.count)
                seen = kept, picture, spots_of(image, alone=alone, levels=levels).pack(), alone
            yield DecodedImage(part.entry.member, page, image.frame, total, *seen)
    except ReadError as error:
        yield _left_out(part.entry.member, error)


def _is_asked_for(job: Job, part: Part) -> bool:
    """Tell whether the user named a file itself, or a member by one of its frames."""
    frames = range(part.first, part.first + part.count)
    return job.named and (not part.entry.member or not (job.frames or set()).isdisjoint(frames))


def _is_wrapped_mask(part: Part, image: Image) -> bool:
    """Tell a mask that was saved as a DICOM picture, and whose header does not give it away."""
    lone = part.format == "dicom" and part.count == 1 and position_affine(image.affine) is None
    if not lone or image.header.role != "scan":
        return False
    # A phantom is flat too, but has a scanner's values.
    inked = image.pixels.itemsize == 1 or image.pixels.max() in (1, 255, 65535)
    return inked and are_drawings([image.pixels])


def _left_out(member: str, error: ReadError) -> LeftOut:
    return LeftOut(KINDS.get(type(error), "failed"), member, error.reason)
