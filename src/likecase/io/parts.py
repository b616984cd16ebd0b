"""Open a path as its parts: the file itself, or each member of a zip or tar."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from zipfile import ZipFile

from likecase.errors import ReadError, UnavailableError
from likecase.geometry import evenly_spaced, position_of
from likecase.io.entry import Entry, Frame
from likecase.io.formats import CONTAINERS, not_an_image, open_frames, recognise
from likecase.io.limits import MAX_ZIP_DEPTH, check_zip
from likecase.io.tar import TarMembers, open_tar
from likecase.io.walk import natural_order
from likecase.records import Header, Image, Location

KEPT_BYTES = 2**27
"""How much of a zip stays parsed between the pass that orders it and the pass that reads it."""


@dataclass
class _ZipTotals:
    """What a zip, with the zips inside it, has come to so far."""

    members: int = 0
    expanded: int = 0
    kept: int = 0
    size: int = 0
    """Of the outermost zip."""


@dataclass
class Part:
    """One file that holds images."""

    entry: Entry
    format: str
    header: Header
    """That of its first frame."""
    count: int
    frames: list[Frame] | None
    first: int = 0
    """The index of its first frame among all the frames of the path."""

    def images(self, indexes: Sequence[int] | None = None) -> Iterator[Image]:
        """Decode the frames, or those with the given indexes in this part."""
        frames = self.frames or open_frames(self.entry, self.format)
        for index in range(self.count) if indexes is None else indexes:
            with self.entry.guard():
                pixels = frames[index].load()
            header = self.header if self.count == 1 else frames[index].header
            yield Image(pixels, self.entry.path, self.first + index, header)


@contextmanager
def open_parts(entry: Entry) -> Iterator[tuple[list[Part], dict[str, ReadError]]]:
    """Yield a file's parts in the order of their frames, and why each other member gave none."""
    with ExitStack() as stack:
        found = list(_parts(entry, stack, tally=_ZipTotals(), depth=0))
        parts = in_series_order([part for part in found if isinstance(part, Part)])
        first = 0
        for part in parts:
            part.first, first = first, first + part.count
        yield parts, dict(each for each in found if not isinstance(each, Part))


@contextmanager
def open_entry(path: Location, member: str = "") -> Iterator[Entry]:
    """Yield a file, or the entry in a zip that has the given `Entry.member`."""
    entry, depth, tally = Entry(path), 0, _ZipTotals()
    entry.check_exists()
    with ExitStack() as stack:
        while entry.member != member:
            inside = _members(entry, stack, tally=tally, depth=depth)
            leading = [each for each in inside if f"{member}/".startswith(f"{each.member}/")]
            if not leading:
                raise UnavailableError(path, f"it has no member {member}")
            entry, depth = leading[-1], depth + 1
        yield entry


def in_series_order(parts: list[Part]) -> list[Part]:
    """Group parts by series, each ordered by position with time as the slowest index."""
    _join_lone_slices(parts)
    ranks: dict[str, int] = {}
    for part in parts:
        ranks.setdefault(part.header.series, len(ranks))
    visits: Counter[tuple[str, float | None]] = Counter()

    def place(part: Part) -> tuple[int, int, float]:
        header = part.header
        position = None if header.affine is None else round(position_of(header.affine), 2)
        visits[header.series, position] += 1
        return ranks[header.series], visits[header.series, position], position or 0.0

    if len(parts) < 2:
        return parts
    return sorted(sorted(parts, key=lambda part: part.header.instance), key=place)


def _join_lone_slices(parts: list[Part]) -> None:
    """Make one series of a scan whose slices each have a series UID of their own."""
    stacks = defaultdict(list)
    for part in parts:
        stacks[part.header.stack].append(part)
    for key, slices in stacks.items():
        if key is None or len({part.header.series for part in slices}) < len(slices):
            continue
        affines = [part.header.affine for part in slices]
        if evenly_spaced([position_of(affine) for affine in affines if affine is not None]):
            for part in slices:
                part.header = replace(part.header, series=key, study=slices[0].header.study)


def _parts(
    entry: Entry, stack: ExitStack, *, tally: _ZipTotals, depth: int
) -> Iterator[Part | tuple[str, ReadError]]:
    try:
        entry.check_exists()
        format_name = recognise(entry)
        if format_name in CONTAINERS:
            for member in _members(entry, stack, tally=tally, depth=depth):
                yield from _parts(member, stack, tally=tally, depth=depth + 1)
            return
        frames = open_frames(entry, format_name)
    except ReadError as error:
        yield entry.member, error.with_traceback(None)
        return
    header = frames[0].header
    tally.kept += 4 * len(frames) * int(header.fields["rows"]) * int(header.fields["columns"])
    keep = entry.container is None or tally.kept < KEPT_BYTES
    yield Part(entry, format_name, header, len(frames), frames if keep else None)


def _members(entry: Entry, stack: ExitStack, *, tally: _ZipTotals, depth: int) -> list[Entry]:
    with entry.guard():
        if depth >= MAX_ZIP_DEPTH:
            raise ValueError(f"zips are nested past the limit of {MAX_ZIP_DEPTH}")
        tally.size = tally.size or entry.size_on_disk()
        file = BytesIO(entry.read()) if depth else stack.enter_context(entry.open(gunzip=False))
        container: ZipFile | TarMembers
        if recognise(entry) == "tar":
            file.seek(0)
            container = stack.enter_context(open_tar(file, size=tally.size))
        else:
            container = stack.enter_context(ZipFile(file))
        tally.members += len(container.infolist())
        tally.expanded += sum(info.file_size for info in container.infolist())
        check_zip(size=tally.size, members=tally.members, expanded=tally.expanded)
    names = {info.filename for info in container.infolist() if not info.is_dir()}
    if names & {"[Content_Types].xml", "mimetype"}:
        raise not_an_image(entry, "an office document, not an image")
    prefix = f"{entry.member}/" if depth else ""
    return [Entry(entry.path, container, name, prefix) for name in sorted(names, key=natural_order)]
