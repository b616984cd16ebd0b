"""What every request passes: checks of host, origin, user and size, and then the log."""

import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likecase.errors import ArchiveError
from likecase.store.access_log import Activity, current_activity
from likecase.web.limits import MAX_DESCRIBED_BYTES, MAX_JSON_BYTES
from likecase.web.recording import event_of, route_name
from likecase.web.sign_in import is_page
from likecase.web.state import AppState
from likecase.workers.bulkhead import Bulkhead, current_bulkhead

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "cache-control": "no-store",  # A browser's cache would keep patients' images on disk.
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
UNLOGGED = "the archive's log cannot be written, so nothing is shown; tell its admin"


class Guard:
    """Checks and logs each request. As plain ASGI it costs a tenth of Starlette's middleware."""

    def __init__(self, app: ASGIApp, state: AppState) -> None:
        self._app, self.state = app, state
        self._settings = state.settings
        self._hosts = state.settings.host_names
        self._bulkhead = Bulkhead()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["path"] == "/health" and scope["method"] in ("GET", "HEAD"):
            return await (await self._health())(scope, receive, send_guarded)
        receive = self._limited(Request(scope), receive)
        request = Request(scope, receive)
        request.state.name = None
        activity = Activity(self._address(request))
        send_logged = self._logged(request, activity, send_guarded)
        if answer := await self._turned_away(request):
            return await answer(scope, receive, send_logged)
        token, reads = current_activity.set(activity), current_bulkhead.set(self._bulkhead)
        try:
            with self.state.archive.acting_as(request.state.name):
                await self._app(scope, receive, send_logged)
        finally:
            current_activity.reset(token)
            current_bulkhead.reset(reads)

    async def _health(self) -> Response:
        """Answer anyone, under any host name, since a load balancer knows only an address."""
        with suppress(ArchiveError):
            with self.state.archive.catalog.read():
                len(self.state.archive)
            if await self.state.recorder.works():
                return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "failing"}, 503)

    async def _turned_away(self, request: Request) -> Response | None:
        try:
            self._refuse_strangers(request)
            with self.state.archive.catalog.explained():
                return await self.state.authenticator.answer(request)
        except HTTPException as refusal:
            return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        except ArchiveError:  # Its message has a path, and nobody is signed in yet.
            return JSONResponse({"detail": "the archive cannot be read"}, 503)
        except ClientDisconnect:
            return Response(status_code=400)

    def _refuse_strangers(self, request: Request) -> None:
        host, name = request.headers.get("host", ""), None
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname
        if name not in self._hosts:
            reason = "this server does not answer to that host name; see --public-name"
            raise HTTPException(400, reason)
        scheme = "https" if self._settings.is_encrypted else "http"
        own = f"{scheme}://{host}", f"{scheme}://{self._settings.public_name or host}"
        # Pages on this machine's other ports are the same site, so their requests carry the cookie.
        foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if request.headers.get("origin", own[0]) not in own or (foreign and not is_page(request)):
            raise HTTPException(403, "requests from other sites are refused")

    def _address(self, request: Request) -> str | None:
        """Return the client's address. Only the last that the proxy lists is the proxy's word."""
        peer = request.client and request.client.host
        if peer and self._settings.is_proxy(peer):
            forwarded = ",".join(request.headers.getlist("x-forwarded-for")).rpartition(",")[2]
            with suppress(ValueError):
                return str(ip_address(forwarded.strip().partition("%")[0]))
        return peer

    def _logged(self, request: Request, activity: Activity, send: Send) -> Send:
        """Log and count the answer. Where there are users, what cannot be logged is not shown."""
        started, withheld = time.perf_counter(), False

        async def send_logged(message: Message) -> None:
            nonlocal withheld
            if message["type"] == "http.response.start":
                status = message["status"]
                if event := event_of(request, status, Headers(scope=message), activity):
                    written = await self.state.recorder.record(event, activity.images)
                    shows = event.action in ("search", "view", "export")
                    withheld = not written and shows and self.state.authenticator.has_users
                seconds = time.perf_counter() - started
                self.state.monitor.count(route_name(request), 503 if withheld else status, seconds)
                if withheld:
                    refusal = JSONResponse({"detail": UNLOGGED}, 503)
                    await refusal(request.scope, request.receive, send)
            if not withheld:
                await send(message)

        return send_logged

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """Refuse a body by its declared length, or else as it passes the limit."""
        is_upload = request.scope["path"] in ("/api/uploads", "/api/masks")
        limit = self._settings.max_upload_mib * 2**20 if is_upload else MAX_JSON_BYTES
        if request.scope["path"] in ("/api/member/survey", "/api/member/search"):
            limit = MAX_DESCRIBED_BYTES
        declared, received = int(request.headers.get("content-length", 0)), 0

        async def receive_limited() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            what = "an upload" if is_upload else "a request"
            raise HTTPException(413, f"this is past the limit of {limit // 2**20:,} MiB for {what}")

        return receive_limited
