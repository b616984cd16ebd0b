"""The public object: describe a query once, ask every member, and merge their hits."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from likecase.archive import Archive
from likecase.errors import EncoderError, QueryError
from likecase.federation import TIMEOUT
from likecase.federation.answering import (
    Answerer,
    Greeting,
    Request,
    untied,
    without_ids,
)
from likecase.federation.manifest import QUERIES, Manifest, is_sharded
from likecase.federation.members import FolderMember, Member, MemberSpec, Poll
from likecase.federation.merging import FederatedHits, merged
from likecase.io.walk import absolute
from likecase.locations import is_url
from likecase.records import Example, Hit, ImageDescriptors, Query, Region
from likecase.search import engine
from likecase.search.describing import Purpose
from likecase.search.keywords import takes_options
from likecase.search.options import Options
from likecase.search.query import as_query, image_id
from likecase.search.survey import Survey

MOST_SURVEYS = 8
"""Each finds the ids that one more archive links to the query's patient."""
NAMED = re.compile(r"(?!token=)([\w .-]+)=(.+)")

log = logging.getLogger(__name__)


class Federation:
    """Several archives that are searched as one. Threads may share it."""

    def __init__(
        self,
        members: Iterable[MemberSpec] | Mapping[str, MemberSpec],
        *,
        timeout: float = TIMEOUT,
        home: str | None = None,
        encoder: str | None = None,
        ray: str = "auto",
    ) -> None:
        """Open folders, or take the links of servers. A mapping gives the members names.

        Each member has `timeout` seconds for each answer. Bare ids and regions are those of the
        member named `home`. `encoder` is the servers' custom model, if no folder here has it.
        `ray` is the cluster of any folder of shards.
        """
        if not 0 < timeout < 1e6:
            raise QueryError(f"timeout must be a number of seconds above 0, but is {timeout!r}")
        self._timeout, self._wanted = float(timeout), encoder
        self.home = home
        """The member that bare ids and regions belong to."""
        self._members: dict[str, Member] = {}
        self._greetings: dict[str, Greeting] = {}
        """Of the members that held images, and have answered ever since."""
        self._describers: list[Answerer] = []
        """The archives on this machine, which can encode a query."""
        self._opened = ExitStack()
        try:
            for name, given in _named(members):
                self._join(name, given, ray)
            if home is not None:
                self._member(home)
            here = [each for each in self._members.values() if isinstance(each, FolderMember)]
            self._greet(Poll(self._timeout), here)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.members!r})"

    def close(self) -> None:
        """Close the connections, and the archives that were not given open."""
        self._opened.close()

    @property
    def members(self) -> list[str]:
        """The members' names, as `Hit.archive` gives them."""
        return list(self._members)

    def address(self, member: str) -> str | None:
        """Return a member's URL, without its token, if it is a server."""
        return getattr(self._member(member), "address", None)

    @takes_options
    def search(self, query: Query | Example, options: Options) -> FederatedHits:
        """Return the images of all members that best match an image, a lesion or words."""
        return self._search(as_query(query), options, whole_series=False)

    @takes_options
    def search_series(self, query: Query | Example, options: Options) -> FederatedHits:
        """Return the series of all members most like a folder, a volume, or a hit's series."""
        return self._search(as_query(query), options, whole_series=True)

    def get(self, member: str, image: int) -> Hit:
        """Return one of a member's images, with its fields and thumbnail, to search with."""
        hit: Hit = self._ask_one(self._member(member), "get", int(image))
        return replace(hit, archive=member)

    def preview(self, query: Query | Example) -> Hit:
        """Return a query in the form of a hit, to show beside the real ones."""
        query = self._with_remote_hit(as_query(query))
        if isinstance(query.image, Hit) and query.image.archive:
            return query.image
        holder = self._holder(query)
        here = holder.answerer if isinstance(holder, FolderMember) else self._describer
        return here.archive.preview(replace(query, like=(), unlike=()))

    def _join(self, name: str | None, given: MemberSpec, ray: str) -> None:
        if name and _is_link(name) and isinstance(given, str) and not _is_link(given):
            given = name, given
            name = None  # {URL: TOKEN}
        link, token = given if isinstance(given, tuple) else (given, None)
        if _is_link(link) or token is not None:
            from likecase.federation.server import ServerMember

            self._enrol(ServerMember(name, str(link), token, self._timeout))
        elif isinstance(link, Archive):
            self._enrol(FolderMember(name or str(link.path), link))
        elif not isinstance(link, str | os.PathLike) or not os.fspath(link):
            raise QueryError(f"a member is a folder or a server's link, not {type(link).__name__}")
        elif is_sharded(absolute(link)):
            self._join_shards(absolute(link), name or os.fspath(link), ray)
        else:
            archive = self._opened.enter_context(Archive(link, create=False))
            self._enrol(FolderMember(name or os.fspath(link), archive))

    def _join_shards(self, folder: Path, name: str, address: str) -> None:
        from likecase.federation.cluster import ShardMember
        from likecase.workers.ray.connection import connected

        manifest = Manifest.read(folder)
        queries = self._opened.enter_context(Archive(folder / QUERIES, create=False))
        self._describers.append(Answerer(queries))
        ray = self._opened.enter_context(connected(address))
        for number, place in enumerate(manifest.shards):
            self._enrol(ShardMember(ray, f"{name}/{number}", place))

    def _enrol(self, member: Member) -> None:
        self._opened.enter_context(closing(member))
        if self._members.setdefault(member.name, member) is not member:
            raise QueryError(f"{member.name} is given twice")
        if isinstance(member, FolderMember):
            self._describers.append(member.answerer)

    def _member(self, name: str) -> Member:
        if name not in self._members:
            raise QueryError(f"that is no member; this federation has {', '.join(self._members)}")
        return self._members[name]

    def _search(self, query: Query, options: Options, *, whole_series: bool) -> FederatedHits:
        if not isinstance(options.where or {}, Mapping):
            raise QueryError(f"where must map fields to values, not {type(options.where).__name__}")
        poll = Poll(self._timeout)
        members = self._greet(poll, self._members.values())
        if not members:
            poll.require({})
            return FederatedHits()
        request, holder = self._request(query, options, whole_series), self._holder(query)
        members.sort(key=lambda member: member is not holder)  # So the query leads its copies.

        def ask(operation: str, request: Request) -> dict[str, Any]:
            for_others = without_ids(request)
            answers = poll.ask(
                members, operation, lambda m: (request if m is holder else for_others,)
            )
            for name in poll.unanswered:
                self._greetings.pop(name, None)
            poll.require(answers)
            return answers

        for _ in range(MOST_SURVEYS if request.needs_survey else 0):
            before = request
            request = replace(request, survey=sum(ask("survey", request).values(), Survey()))
            if _is_settled(before, request):
                break
        hits = merged(ask("search", request), options, unanswered=poll.unanswered)
        for name in hits.unanswered:  # A reason may quote a patient's id, or the query's words.
            log.warning("a search left out %a, which gave no answer or refused it", name)
        return hits

    def _greet(self, poll: Poll, members: Iterable[Member]) -> list[Member]:
        """Return the members that hold images. Raise EncoderError if their encoders differ."""
        members, known = list(members), dict(self._greetings)
        answers = poll.ask([member for member in members if member.name not in known], "greet")
        known |= {name: greeting for name, greeting in answers.items() if greeting.images}
        users = defaultdict(list)
        for name, greeting in known.items():
            users[f"{greeting.encoder} ({greeting.dimensions} values)"].append(name)
        if len(users) > 1:
            self._greetings = {}
            said = "; ".join(f"{', '.join(names)}: {each}" for each, names in users.items())
            raise EncoderError(
                f"the members have different encoders, whose vectors cannot be compared: {said}; "
                "give them one with `likecase reencode --encoder`"
            )
        self._greetings = known
        return [member for member in members if member.name in known]

    def _request(self, query: Query, options: Options, whole_series: bool) -> Request:
        """Describe a query and each of its examples, once."""
        identified = options.other_patients or options.same_patient
        patient = query.patient if identified else None
        if query.image is None:
            from likecase.search.methods.text import refuse_what_needs_an_image

            refuse_what_needs_an_image(query, options)
            return Request(Query(text=query.text, patient=patient), options)
        purpose = Purpose(
            whole_series=whole_series,
            as_series=engine.compares_series(options),
            outlined=options.method != "image",
            shapes=options.method == "shape",
            follows=engine.follows_lesions(query, options),
            identified=identified,
        )
        described = Query(self._described(query, purpose), text=query.text, patient=patient)
        request = Request(described, options, whole_series)
        in_3d = purpose.outlined and sum(bool(len(each.parts)) for each in request.slices) > 1
        purpose = Purpose(whole_series=request.is_series, outlined=in_3d)
        like, unlike = (
            [untied(self._described(as_query(each), purpose)) for each in examples]
            for examples in (query.like, query.unlike)
        )
        return replace(request, query=replace(described, like=like, unlike=unlike))

    def _described(self, query: Query, purpose: Purpose) -> list[ImageDescriptors]:
        query = self._with_remote_hit(query)
        holder, image, mask = self._holder(query), query.image, query.mask
        query = replace(
            query,
            image=replace(image, archive=None) if isinstance(image, Hit) else image,
            mask=absolute(mask) if isinstance(mask, str | os.PathLike) else mask,
            like=(),
            unlike=(),
        )
        if isinstance(holder, FolderMember):  # On this thread, so with no limit on the time.
            return holder.answerer.describe(query, purpose)
        if holder:
            return list(self._ask_one(holder, "describe", query, purpose))
        return untied(self._describer.describe(query, purpose))

    def _with_remote_hit(self, query: Query) -> Query:
        """Turn a bare id or region into a hit, if `home` is on another machine."""
        given, holder = query.image, self._holder(query)
        if holder is None or isinstance(holder, FolderMember):
            return query
        if not isinstance(given, Hit):
            region = given if isinstance(given, Region) else None
            given = replace(self.get(holder.name, image_id(given) or 0), region=region)
        return replace(query, image=replace(given, archive=holder.name))

    def _holder(self, query: Query) -> Member | None:
        """Return the member whose stored image a query is, as far as that is known here."""
        given = query.image
        if isinstance(given, Hit) and given.archive:
            return self._member(given.archive)
        if image_id(given) is not None:
            if self.home is None:
                raise QueryError(
                    "each archive has its own ids; search with one of the federation's hits, "
                    "or with what get(member, id) returns"
                )
            return self._members[self.home]
        if isinstance(given, str | os.PathLike):
            location = given if is_url(given) else absolute(given)
            for member in self._members.values():
                here = member.answerer.archive.catalog if isinstance(member, FolderMember) else None
                if here is not None and here.images.at(location):
                    return member
        return None

    @property
    def _describer(self) -> Answerer:
        """An archive on this machine that has the members' encoder."""
        wanted = next((greeting.encoder for greeting in list(self._greetings.values())), None)
        own = (each for each in self._describers if each.archive.context.encoder.name == wanted)
        return next(own, None) or self._stand_in

    @cached_property
    def _stand_in(self) -> Answerer:
        """An empty archive. A server's word never chooses a model to load."""
        folder = self._opened.enter_context(TemporaryDirectory(prefix="likecase-"))
        return Answerer(self._opened.enter_context(Archive(folder, encoder=self._wanted)))

    def _ask_one(self, member: Member, operation: str, *arguments: object) -> Any:
        poll = Poll(self._timeout)
        poll.require(answers := poll.ask([member], operation, lambda _: arguments))
        return answers[member.name]


def _named(
    members: Iterable[MemberSpec] | Mapping[str, MemberSpec],
) -> list[tuple[str | None, MemberSpec]]:
    if isinstance(members, str | os.PathLike | Archive):
        members = [members]
    named: list[tuple[str | None, MemberSpec]] = (
        [(str(name), given) for name, given in members.items()]
        if isinstance(members, Mapping)
        else [(None, given) for given in members]
    )
    if not named:
        raise QueryError("a federation needs at least one member")
    if any(isinstance(given, tuple) and len(given) != 2 for _, given in named):
        raise QueryError("a server is given as its link, or as (URL, TOKEN)")
    return named


def _is_settled(before: Request, after: Request) -> bool:
    """Tell whether another round of surveys would give the same answers."""
    assert after.survey is not None
    if before.survey is None and before.has_feedback:  # Its neighbours depend on the rest.
        return False
    known = {each for image in before.slices[:1] for each in image.patient_ids}
    return after.survey.patient_ids <= known.union(
        before.survey.patient_ids if before.survey else ()
    )


def federation_of(
    listed: Iterable[str], home: tuple[str, Archive] | None, **options: Any
) -> Federation:
    """Open members as they are typed, `[NAME=]FOLDER` or `[NAME=]LINK`, after a named archive."""
    named: list[tuple[str, MemberSpec]] = [home] if home else []
    for text in listed:
        if (typed := NAMED.fullmatch(text)) and not os.path.exists(text):
            named.append((typed[1], typed[2]))
        elif _is_link(text):
            from likecase.federation.server import address_and_token

            named.append((address_and_token(text, None)[0], text))
        else:
            named.append((text, text))
    if len(members := dict(named)) < len(named):
        raise QueryError("a member, or its name, is given twice")
    return Federation(members, home=home[0] if home else None, **options)


def _is_link(given: object) -> bool:
    """Tell a server's link, even a mistyped one, from a folder, whose name errors repeat."""
    return is_url(given) or "token=" in str(given)
