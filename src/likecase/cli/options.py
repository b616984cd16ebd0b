"""The options that several commands share."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likecase.cli.console import complain
from likecase.errors import QueryError
from likecase.federation.manifest import is_sharded
from likecase.search.filter_text import parse_filters
from likecase.search.options import OPTIONS, SearchOption

if TYPE_CHECKING:
    from likecase.archive import Archive
    from likecase.federation.shards import Shards

DEFAULT_ARCHIVE = Path("scans.likecase")
SUGGESTED = "suggested"
"""What stands for True where an option takes either that or a name."""

Command = Callable[..., None]

ArchiveOption = Annotated[
    Path, typer.Option("--archive", "-a", envvar="LIKECASE_ARCHIVE", help="The archive's folder.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        "-w",
        metavar="FILTER",
        help="modality=MR, modality=CT,MR, age=40..60, date>=2024 or description~t1. Repeatable.",
    ),
]
MemberOption = Annotated[
    list[str] | None,
    typer.Option(
        "--member",
        envvar="LIKECASE_MEMBERS",
        show_default=False,
        metavar="[NAME=]WHERE",
        help="Search this too: an archive, a set of shards, or a server's link. Repeatable.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
CsvOption = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
RayOption = Annotated[str | None, typer.Option(help="The Ray cluster that the shards are on.")]
IdOption = Annotated[list[int] | None, typer.Option("--id", help="An image's id. Repeatable.")]


def _in_a_folder(file: Path | None) -> Path | None:
    """Refuse a page that could not be written, before the work and not after it."""
    if file and not file.parent.is_dir():
        raise QueryError(f"there is no folder {file.parent} for {file.name}")
    return file


HtmlOption = Annotated[
    Path | None, typer.Option(callback=_in_a_folder, help="Write a web page to this file too.")
]


def open_archive(path: Path) -> "Archive":
    """Open an archive that must exist."""
    from likecase.archive import Archive

    if is_sharded(path):
        raise QueryError(f"{path} is a set of shards; run this on each shard's folder, on its node")
    return Archive(path, create=False)


@contextmanager
def open_shards(path: Path, ray: str | None, **options: Any) -> Iterator["Shards"]:
    """Open a set of shards. Print results afterwards: meanwhile all goes to standard error."""
    from likecase.federation.shards import Shards

    # Ray prints its warnings to standard output.
    with redirect_stdout(sys.stderr), Shards(path, ray=ray or "auto", **options) as shards:
        yield shards


def open_archive_or_shards(
    path: Path, ray: str | None
) -> "AbstractContextManager[Archive | Shards]":
    """Open an existing archive, or a set of shards if that is what the folder holds."""
    return open_shards(path, ray) if is_sharded(path) else open_archive(path)


def one_format(*, json: bool, csv: bool) -> None:
    """Refuse `--json` together with `--csv`."""
    if json and csv:
        raise QueryError("choose --json or --csv")


def targets_of(paths: Sequence[str] | None, ids: Sequence[int] | None) -> list[str | int] | None:
    """Join a command's paths and its `--id`s. Return None if it has neither."""
    return [*(paths or ()), *(ids or ())] or None


def split_commas(texts: Sequence[str] | None) -> list[str]:
    """Return the items of a repeatable option, each of which may list several."""
    return [part.strip() for text in texts or () for part in text.split(",")]


def parse_where(filters: Sequence[str] | None, opened: object) -> dict[str, object] | None:
    """Return what `--where` was given as the filters that `opened` takes.

    If that is a lone archive, and it refuses them or no image passes, say what they may have meant.
    """
    from likecase.archive import Archive
    from likecase.search.filter_advice import filter_advice

    if not (filters and isinstance(opened, Archive)):
        return parse_filters(filters) if filters else None
    try:
        where = parse_filters(filters)
        with opened.catalog.read():
            passing = opened.catalog.filters.unsorted(where)
    except QueryError as error:
        for advice in filter_advice(opened.catalog, filters):
            if advice.suggestion:
                error.add_note(f"did you mean {advice.suggestion}?")
        raise
    for advice in () if len(passing) else filter_advice(opened.catalog, filters):
        complain(str(advice))
    return where


def parse_numbers(text: str, *, name: str) -> list[float]:
    """Read numbers with commas between. `name` is the flag, for the error."""
    try:
        return [float(part) for part in re.split(r"[, ]+", text.strip())]
    except ValueError:
        raise QueryError(f"{name} takes numbers with commas between, but got {text}") from None


def with_search_flags(*, evaluating: bool = False) -> Callable[[Command], Command]:
    """Replace a command's keyword `options` by a flag for each search option in the registry.

    The command gets their values in a dict, as `Archive.search` takes them, but for `where`, which
    it passes through `parse_where` once the archive is open.
    """
    offered = [option for option in OPTIONS.values() if option.in_evaluation or not evaluating]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            options = {each.name: _value(each, given.pop(each.name)) for each in offered}
            command(**given, options=options)

        signature = inspect.signature(command)
        parameters = list(signature.parameters.values())
        at = list(signature.parameters).index("options")
        parameters[at : at + 1] = [_parameter(each, evaluating=evaluating) for each in offered]
        vars(with_flags)["__signature__"] = signature.replace(parameters=parameters)
        return with_flags

    return decorate


def _flag(option: SearchOption) -> str:
    return "--" + option.name.replace("_", "-")


def _parameter(option: SearchOption, *, evaluating: bool) -> inspect.Parameter:
    text, default = option.meaning, option.default
    taken: Any = str | None
    if option.kind in ("flag", "integer", "number"):
        taken = option.annotation
    elif option.kind == "numbers":
        text += " Put commas between."
    elif option.kind == "flag or text" and evaluating:  # A name would be that of every query.
        taken, text = bool, text + " Here it takes no name."
    elif option.kind == "flag or text":
        default, text = None, text + f" Give the name, or '{SUGGESTED}'."
    short = [f"-{option.name}"] if len(option.name) == 1 else []
    annotation: Any = Annotated[taken, typer.Option(*short, _flag(option), help=text)]
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=WhereOption if option.kind == "filters" else annotation,
    )


def _value(option: SearchOption, given: Any) -> Any:
    if option.kind == "numbers":
        return given and parse_numbers(given, name=_flag(option))
    if option.kind == "flag or text":
        return given == SUGGESTED or given or False
    return given
