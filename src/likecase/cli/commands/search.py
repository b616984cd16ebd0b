import logging
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from likecase.cli.console import complain, csv_output, plain, print_json
from likecase.cli.hits import print_findings, print_hits
from likecase.cli.options import (
    DEFAULT_ARCHIVE,
    ArchiveOption,
    CsvOption,
    HtmlOption,
    JsonOption,
    MemberOption,
    one_format,
    open_archive,
    parse_numbers,
    parse_where,
    split_commas,
    with_search_flags,
)
from likecase.errors import QueryError
from likecase.federation import TIMEOUT
from likecase.federation.manifest import is_sharded
from likecase.search.options import searched_by

if TYPE_CHECKING:
    from likecase.archive import Archive
    from likecase.federation.federation import Federation
    from likecase.records import Hit

ELSEWHERE = re.compile(r"([0-9]+)@(.+)")
"""An image's id, and the member that holds it."""
Text = str | None


@with_search_flags()
def command(
    query: Annotated[
        Text, typer.Argument(help="A file, a folder of one series, an image's id, or ID@MEMBER.")
    ] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    member: MemberOption = None,
    ray: Annotated[str, typer.Option(help="The Ray cluster that any shards are on.")] = "auto",
    timeout: Annotated[float, typer.Option(help="Seconds to wait for a member.")] = TIMEOUT,
    text: Annotated[Text, typer.Option("--text", "-t", help="What the report must say.")] = None,
    pick: Annotated[
        Text, typer.Option(help="Which series of a folder or zip: a number, words, or 'all'.")
    ] = None,
    frame: Annotated[int | None, typer.Option(help="The slice to search with, from 0.")] = None,
    mask: Annotated[Path | None, typer.Option(help="Search for what this mask outlines.")] = None,
    box: Annotated[Text, typer.Option(help="Search for what is in x0,y0,x1,y1.")] = None,
    patient: Annotated[Text, typer.Option(help="The query's patient id.")] = None,
    like: Annotated[list[str] | None, typer.Option(help="A good hit's id or file.")] = None,
    unlike: Annotated[list[str] | None, typer.Option(help="A bad hit's id or file.")] = None,
    series: Annotated[bool, typer.Option("--series", help="Search with its whole series.")] = False,
    *,
    options: dict[str, Any],
    suggest: Annotated[Text, typer.Option(help="Also suggest a value for this field.")] = None,
    findings: Annotated[
        bool, typer.Option("--findings", help="Also list what is commoner in the hits' reports.")
    ] = False,
    show: Annotated[
        list[str] | None, typer.Option(help="The fields to show, with commas between.")
    ] = None,
    json: JsonOption = False,
    csv: CsvOption = False,
    html: HtmlOption = None,
) -> None:
    """Find what looks like an image, a lesion or a series, or whose report says some words."""
    from likecase.records import Query
    from likecase.render.plain import hit_json, write_hits_csv
    from likecase.search.series_choice import as_pick

    one_format(json=json, csv=csv)
    corners: Any = box and parse_numbers(box, name="--box")
    learned = options["learned"]
    if query is None and text is None and not like:
        raise QueryError("say what to search with: a file, an image's id, or --text WORDS")
    with ExitStack() as stack:
        opened, own = _opened(stack, archive, member or [], ray=ray, timeout=timeout)
        options["where"] = parse_where(options["where"], opened)
        asked = Query(
            None if query is None else _example(query, opened),
            text=text,
            pick=None if pick is None else as_pick(pick),
            frame=frame,
            mask=mask,
            box=corners,
            patient=patient,
            like=[_example(each, opened) for each in like or ()],
            unlike=[_example(each, opened) for each in unlike or ()],
        )
        if own is None and (suggest or findings):
            raise QueryError("--suggest and --findings work on one archive, not on a federation")
        listed = map(str.lower, split_commas(show))
        picked = [name if own is None else own.catalog.terms.known_field(name) for name in listed]
        hits = (opened.search_series if series else opened.search)(asked, **options)
        unanswered: dict[str, str] | None = getattr(hits, "unanswered", None)
        suggestion, commoner = None, []
        if own is not None:
            suggesting = own.suggest_series if series else own.suggest
            suggestion = suggesting(asked, suggest, where=options["where"]) if suggest else None
            commoner = own.findings(hits) if findings else []
            if learned and own.learned(learned).stale:
                complain(
                    f"note: {learned} has changed since it was learned; run likecase learn again"
                )
        if picked:
            hits[:] = [_with_only(hit, picked) for hit in hits]
        if html:
            from likecase.io.private import write_private
            from likecase.render.sheet import contact_sheet

            title = f"Search by {searched_by(hits.method)}"
            title += f", without {', '.join(unanswered)}" if unanswered else ""
            shown = opened.preview(asked)
            shown = _with_only(shown, picked) if picked and query is not None else shown
            write_private(html, contact_sheet(hits, title=title, query=shown))
    if json:
        more: dict[str, Any] = {"suggestion": suggestion.as_json()} if suggestion else {}
        more |= {"findings": list(map(vars, commoner))} if findings else {}
        more |= {} if unanswered is None else {"unanswered": unanswered}
        print_json({"method": hits.method, "hits": [hit_json(hit) for hit in hits], **more})
    elif csv:
        write_hits_csv(hits, csv_output())
    else:
        usual = [*(options["where"] or ()), *filter(None, (learned, suggest))]
        print_hits(hits, also=picked or [name for name in usual if name != "report"])
        if findings:
            print_findings(commoner)
        if suggestion:
            print(plain(suggestion))
    if unanswered:
        from likecase.federation.merging import left_out

        for sentence in left_out(unanswered):
            complain(sentence)
        raise typer.Exit(1)


def _opened(
    stack: ExitStack, archive: Path, members: list[str], **options: Any
) -> "tuple[Archive | Federation, Archive | None]":
    """Return what is searched, and the same again if that is a lone archive."""
    if not (members or is_sharded(archive)):
        return (own := stack.enter_context(open_archive(archive))), own
    from likecase.federation.federation import federation_of

    home = None
    logging.getLogger("likecase.federation").addHandler(logging.NullHandler())  # It is said below.
    stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its warnings there.
    if is_sharded(archive):
        members = [str(archive), *members]
    elif archive != DEFAULT_ARCHIVE or archive.exists():
        home = str(archive), stack.enter_context(open_archive(archive))
    return stack.enter_context(federation_of(members, home, **options)), None


def _with_only(hit: "Hit", names: Sequence[str]) -> "Hit":
    return replace(hit, fields={name: hit.fields[name] for name in names if name in hit.fields})


def _example(text: str, opened: "Archive | Federation") -> "str | int | Hit":
    """Take digits for an id, unless a file has that name, as DICOM files often do."""
    if os.path.lexists(text):
        return text
    if (named := ELSEWHERE.fullmatch(text)) and hasattr(opened, "members"):
        return cast("Federation", opened).get(named[2], int(named[1]))
    return int(text) if text.isdecimal() else text
