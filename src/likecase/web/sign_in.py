"""Find out who is asking: by a proxy's header, a bearer token or a session's cookie.

An archive without users has one token for each run of the server, which may do everything. That
token is void from the moment the archive has a user.
"""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from secrets import compare_digest
from urllib.parse import parse_qs, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from likecase.store.edits import current_user
from likecase.store.users import USER_NAME, User, Users
from likecase.web.settings import Settings, new_secret

FORM = Path(__file__).with_name("sign_in.html").read_text(encoding="utf-8")
FORM_STYLE = b64encode(sha256(FORM.split("<style>")[1].split("</style>")[0].encode()).digest())
FORM_POLICY = (
    f"default-src 'none'; style-src 'sha256-{FORM_STYLE.decode()}'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
LOCKED = "open the link that likecase serve printed, or send its token as a bearer token"
SIGNED_OUT = "you are not signed in; reload the page, or send your token as a bearer token"
CHALLENGE = {"www-authenticate": "Bearer"}


class Authenticator:
    """Tells who sent a request, and signs people in and out."""

    def __init__(self, users: Users, settings: Settings) -> None:
        self._users, self._settings = users, settings
        self._session = new_secret()
        self._ticket: str | None = None
        self._has_had_users = False

    @property
    def has_users(self) -> bool:
        """Whether the archive has had any in this run. Removing the last one lets nobody in."""
        self._has_had_users = self._has_had_users or len(self._users) > 0
        return self._has_had_users

    def ticket(self) -> str:
        """Return a token that works once, for a command line, which other users can read."""
        self._ticket = new_secret()
        return self._ticket

    async def answer(self, request: Request) -> Response | None:
        """Set `request.state.user`, or else sign someone in or out, or refuse them."""
        route = request.method, request.scope["path"]
        if route == ("POST", "/sign-out"):
            response = Response(status_code=204)
            response.delete_cookie(_cookie_name(request), secure=self._settings.is_encrypted)
            return response
        if route == ("POST", "/"):
            form = parse_qs((await request.body()).decode("latin-1"))
            token = form.get("token", [""])[0].strip()
            return self._sign_in(request, token) or self._locked(request, wrong=True)
        token = request.query_params.get("token", "") if is_page(request) else ""
        if token and (signed_in := self._sign_in(request, token)):
            return signed_in
        if (user := self._identify(request)) is None:
            return self._locked(request, wrong=bool(token))
        request.state.user, request.state.name = user, user.name
        return None

    def _identify(self, request: Request) -> User | None:
        if name := self.name_from_proxy(request):
            if user := self._users.named(name):
                return user
            request.state.name = name if USER_NAME.fullmatch(name) else None
            raise HTTPException(403, "you are not a user of this archive; ask its admin")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        token = token if scheme.lower() == "bearer" else ""
        session = request.cookies.get(_cookie_name(request), "")
        if self.has_users:
            return self._users.with_token(token) if token else self._users.with_session(session)
        known = _equal(token, self._settings.token) or _equal(session, self._session)
        return User(current_user(), "admin") if known else None

    def name_from_proxy(self, request: Request) -> str | None:
        """Return whom the proxy has authenticated. From any other address, that is nobody."""
        header = self._settings.user_header
        if not (header and request.client and self._settings.is_proxy(request.client.host)):
            return None
        if len(names := request.headers.getlist(header)) > 1:
            raise HTTPException(400, f"{header} came twice; the proxy must replace a client's")
        return names[0].encode("latin-1").decode(errors="replace") if names else None

    def _sign_in(self, request: Request, token: str) -> Response | None:
        """Exchange a token for a cookie, and take it out of the address bar."""
        if self.has_users:
            user, session = self._users.with_token(token), self._users.new_session(token)
            if not (user and session):
                return None
            request.state.name = user.name
        elif self._ticket and _equal(token, self._ticket):
            self._ticket, session = None, self._session
        elif _equal(token, self._settings.token):
            session = self._session
        else:
            return None
        rest = urlencode(
            [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
        )
        response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
        response.set_cookie(
            _cookie_name(request),
            session,
            httponly=True,
            # Lax lets a link in a PACS viewer open the page. The guard refuses it all else.
            samesite="lax" if self.has_users else "strict",
            secure=self._settings.is_encrypted,
        )
        return response

    def _locked(self, request: Request, *, wrong: bool) -> Response:
        if request.scope["path"] != "/":
            raise HTTPException(401, SIGNED_OUT if self.has_users else LOCKED, CHALLENGE)
        if not self.has_users:
            advice = "Paste the link that likecase serve printed into the address bar."
            return PlainTextResponse(advice, 401, CHALLENGE)
        form = FORM.replace(" hidden>", ">") if wrong else FORM
        return HTMLResponse(form, 401, CHALLENGE | {"content-security-policy": FORM_POLICY})


def is_page(request: Request) -> bool:
    return request.method == "GET" and request.scope["path"] == "/"


def _cookie_name(request: Request) -> str:
    """Cookies are shared between ports, and two servers must not overwrite each other's."""
    return f"likecase-{request.scope['server'][1]}"


def _equal(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())
