"""What every request passes first: host, origin, token and size."""

from contextlib import suppress
from secrets import compare_digest
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likecase.store.edits import current_user
from likecase.store.users import User
from likecase.web.limits import MAX_JSON_BYTES
from likecase.web.settings import Settings, new_secret

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"cache-control", b"no-store"),  # A browser's cache would keep patients' images on disk.
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
LOCKED = "open the link that likecase serve printed, or send its token as a bearer token"


class Guard:
    """Plain ASGI, which costs a tenth of what Starlette's middleware class does."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._hosts = settings.host_names
        self._session = new_secret()
        self._ticket: str | None = None

    def ticket(self) -> str:
        """Return a token that works once, for a command line, which other users can read."""
        self._ticket = new_secret()
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *HEADERS]
            await send(message)

        request = Request(scope)
        request.state.user = User(current_user(), "admin")
        answer = (
            self._stranger(request) or self._login(request) or self._locked(request) or self._app
        )
        return await answer(scope, self._limited(request, receive), send_guarded)

    def _stranger(self, request: Request) -> Response | None:
        host, name = request.headers.get("host", ""), None
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname
        if name not in self._hosts:
            return _refusal(400, "this server does not answer to that host name; see --public-name")
        scheme = "https" if self._settings.is_encrypted else "http"
        own = f"{scheme}://{host}", f"{scheme}://{self._settings.public_name or host}"
        # Pages on this machine's other ports are the same site, so their requests carry the cookie.
        foreign = request.headers.get("sec-fetch-site") in ("same-site", "cross-site")
        if request.headers.get("origin", own[0]) not in own or (foreign and not _is_page(request)):
            return _refusal(403, "requests from other sites are refused")
        return None

    def _login(self, request: Request) -> Response | None:
        """Exchange the token for a cookie, and take it out of the address bar."""
        if not _is_page(request) or not (token := request.query_params.get("token")):
            return None
        if self._ticket and _equal(token, self._ticket):
            self._ticket = None
        elif not _equal(token, self._settings.token):
            return None
        response = RedirectResponse("/", 303)
        secure = self._settings.is_encrypted
        response.set_cookie(
            _cookie_name(request), self._session, httponly=True, samesite="strict", secure=secure
        )
        return response

    def _locked(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _equal(token, self._settings.token):
            return None
        if _equal(request.cookies.get(_cookie_name(request), ""), self._session):
            return None
        challenge = {"www-authenticate": "Bearer"}
        if _is_page(request):
            advice = "Paste the link that likecase serve printed into the address bar."
            return PlainTextResponse(advice, 401, challenge)
        return JSONResponse({"detail": LOCKED}, 401, challenge)

    def _limited(self, request: Request, receive: Receive) -> Receive:
        """Refuse a body by its declared length, or else as it passes the limit."""
        is_upload = request.scope["path"] in ("/api/uploads", "/api/masks")
        limit = self._settings.max_upload_mib * 2**20 if is_upload else MAX_JSON_BYTES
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


def _is_page(request: Request) -> bool:
    return request.method == "GET" and request.scope["path"] == "/"


def _cookie_name(request: Request) -> str:
    """Cookies are shared between ports, and two servers must not overwrite each other's."""
    return f"likecase-{request.scope['server'][1]}"


def _equal(given: str, secret: str) -> bool:
    return compare_digest(given.encode(), secret.encode())


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)
