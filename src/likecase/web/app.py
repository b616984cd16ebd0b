"""Put the routes, the page and the guard together."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import anyio
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from likecase.archive import Archive
from likecase.errors import ArchiveError, EncoderError, LikecaseError, ReadError
from likecase.store.conflicts import ConflictError
from likecase.web.guard import Guard
from likecase.web.repeats import Repeats
from likecase.web.replies import Json, Refusal
from likecase.web.roles import refuse_routes_without_a_role
from likecase.web.routes import (
    audit,
    browse,
    cases,
    collections,
    edits,
    federation,
    images,
    monitoring,
    regions,
    search,
    upkeep,
)
from likecase.web.routes import map as maps
from likecase.web.settings import Settings
from likecase.web.state import AppState

STATIC = Path(__file__).with_name("static")
ROUTES = search, images, browse, cases, regions, collections, edits, audit, maps, upkeep, federation
STATUSES = {ReadError: 409, ArchiveError: 503, EncoderError: 503}
"""Any other error of likecase's own is the request's fault."""


def create_app(archive: Archive, settings: Settings) -> Guard:
    """Return the ASGI application that serves an archive."""
    state = AppState(archive, settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if not settings.read_only:
            state.indexer.start()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(state.uploads.expire_regularly)
                yield
                tasks.cancel_scope.cancel()
        finally:
            state.indexer.stop()
            if state.federation is not None:
                state.federation.close()

    app = FastAPI(
        title="likecase",
        version=version("likecase"),
        lifespan=lifespan,
        default_response_class=Json,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Refusal, "description": "Refused, with the cause"}},
        docs_url=None,  # FastAPI's own pages load scripts from the internet.
        redoc_url=None,
        # With an OpenTelemetry SDK about, it would send out URLs, and so the ids in filters.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.likecase = state
    for module in ROUTES:
        app.include_router(module.router, prefix="/api")
    app.include_router(monitoring.router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise.
    app.mount("/static", StaticFiles(directory=STATIC))
    page = STATIC / "index.html"
    app.add_route("/", lambda _: FileResponse(page), name="page", include_in_schema=False)
    app.exception_handler(LikecaseError)(_explain)
    app.exception_handler(ConflictError)(_explain_conflict)
    app.exception_handler(RequestValidationError)(_explain_invalid)
    app.exception_handler(ClientDisconnect)(lambda *_: Response(status_code=400))
    refuse_routes_without_a_role(app)
    return Guard(Repeats(app), state)


async def _explain(_: Request, error: LikecaseError) -> Response:
    status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)
    return Json({"detail": str(error)} | ({"code": error.code} if error.code else {}), status)


async def _explain_conflict(_: Request, conflict: ConflictError) -> Response:
    return Json({"detail": str(conflict), "edit": conflict.edit}, 409)


async def _explain_invalid(_: Request, invalid: RequestValidationError) -> Response:
    """One line like any other refusal, and without the input, which may be large."""
    faults = (
        f"{'.'.join(map(str, error['loc'][1:])) or 'the request'}: {error['msg']}"
        for error in invalid.errors()[:3]
    )
    return Json({"detail": "; ".join(faults)}, 422)
