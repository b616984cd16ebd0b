"""The route that Prometheus scrapes. It lies outside /api, where scrapers look for it."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from likecase.web.roles import READER
from likecase.web.state import State

router = APIRouter(tags=["monitoring"], dependencies=READER)


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus(state: State) -> Response:
    """Counts and timings of requests, and the state of the archive, for Prometheus."""
    return Response(generate_latest(state.monitor.registry), media_type=CONTENT_TYPE_LATEST)
