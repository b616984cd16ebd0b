"""Routes that count and page through what the archive holds."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from fastapi import APIRouter, Query, Request
from pydantic import Field, create_model

from likecase.search.filter_advice import Advice, filter_advice, with_filter
from likecase.search.filter_text import parse_filters
from likecase.store.browse import Facet, Totals, Unit
from likecase.store.catalog import Info
from likecase.store.users import Role
from likecase.web.activity import note_images
from likecase.web.bodies import Body, Filter, Filters, Id, UrlFilters
from likecase.web.limits import MAX_K, MAX_PAGE
from likecase.web.replies import HitReply, Reply, hit_reply
from likecase.web.roles import READER, SignedIn
from likecase.web.state import State

router = APIRouter(tags=["browsing"], dependencies=READER)
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]

if TYPE_CHECKING:
    InfoFields = Reply
else:
    InfoFields = create_model(
        "InfoFields",
        __base__=Reply,
        **{name: (hint, ...) for name, hint in get_type_hints(Info).items() if name != "path"},
    )


class ArchiveReply(InfoFields):
    """What `Archive.info` gives, without the folder's path, and the server's settings."""

    name: str
    revision: int
    """It grows whenever the archive changes."""
    federated: bool
    """Whether a search covers other archives too."""
    fields: dict[str, int]
    """With how many values each has."""
    classes: list[str]
    """The hierarchy that labels are chosen from."""
    read_only: bool
    """Whether the server, or the user's role, allows no change."""
    user: str | None
    """Who is signed in. Null if the archive has no users."""
    role: Role
    can_sign_out: bool
    """False where the proxy says who the user is."""
    max_k: int
    max_upload_mib: int


class GroupReply(Reply):
    cover: HitReply
    images: int
    series: int


class PageReply(Reply):
    groups: list[GroupReply]
    after: int | None
    """Give this to get the next page. Null on the last."""
    images: int
    """How many pass the filter, on all pages."""


class FilterRequest(Body):
    where: Filters = Field([])
    add: Filter
    """What a person typed. It may be several filters, joined by "and"."""
    check: bool = True
    """Without it, the filter may name what only another member of a federation has."""


class FilterReply(Reply):
    where: list[str]
    """With the new filter in place of any that it contradicts. Unchanged if there is `advice`."""
    advice: Advice | None


@router.get("/archive", response_model=ArchiveReply)
def overview(state: State, user: SignedIn, request: Request) -> Any:
    """The archive in numbers, who is signed in, and what they may do."""
    revision, info = state.archive.catalog.revision, state.archive.info()
    return asdict(info) | {
        "name": info.path.name,
        "revision": revision,
        "federated": state.federation is not None,
        "fields": {name: summary.values for name, summary in info.fields.items()},
        "classes": list(state.archive.hierarchy),
        "read_only": state.settings.read_only or not user.may("editor"),
        "user": user.name if state.authenticator.has_users else None,
        "role": user.role,
        "can_sign_out": state.authenticator.has_users
        and not state.authenticator.name_from_proxy(request),
        "max_k": MAX_K,
        "max_upload_mib": state.settings.max_upload_mib,
    }


@router.get("/images", response_model=PageReply)
def browse(
    state: State, where: UrlFilters, per: Unit = "image", after: Id = 0, limit: Limit = 100
) -> Any:
    """A page of images, or of series or patients, each shown by one image."""
    page = state.archive.browser.page(per, where=parse_filters(where), after=after, limit=limit)
    groups = [vars(group) | {"cover": hit_reply(group.cover)} for group in page.groups]
    return vars(page) | {"groups": groups}


@router.get("/totals")
def totals(state: State, where: UrlFilters) -> Totals:
    """How many images, series and patients pass the filters."""
    return state.archive.browser.totals(where=parse_filters(where))


@router.post("/filters")
def add_filter(state: State, body: FilterRequest) -> FilterReply:
    """Add a typed filter to others, or say why no image would pass it."""
    catalog = state.archive.catalog
    if body.check and (advice := filter_advice(catalog, [body.add])):
        return FilterReply(where=body.where, advice=advice[0])
    return FilterReply(where=with_filter(catalog, body.where, body.add), advice=None)


@router.get("/filters")
def check_filters(state: State, where: UrlFilters) -> list[Advice]:
    """What is wrong with each filter that is refused, or that no image passes."""
    return filter_advice(state.archive.catalog, where)


@router.get("/facets")
def facets(state: State, where: UrlFilters, limit: Limit = 12) -> list[Facet]:
    """Each field's commonest values, counted under the filters on the other fields."""
    filters = parse_filters(where)
    if filters.keys() & {"patient", "accession"}:  # The counts are then one person's record.
        note_images(state.archive.ids(where=filters))
    return state.archive.browser.facets(where=filters, limit=limit)
