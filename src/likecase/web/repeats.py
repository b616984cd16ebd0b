"""Make a change safe to send again, and tell its sender which edits it made."""

import anyio
from cachetools import TTLCache
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likecase.store.edits import current_user, edits_made

KEPT_REPLIES, KEPT_SECONDS = 1000, 3600


class _Attempts:
    """The requests that have one key. They take turns, until one has succeeded."""

    def __init__(self) -> None:
        self.turn = anyio.Lock()
        self.reply: list[Message] = []


class Repeats:
    """Answer a change that repeats an `Idempotency-Key` with the first reply, and do nothing.

    A client whose connection broke cannot know whether its change was made. Each reply also lists
    the edits that its request made, in the header `Edits`, so that they can be undone.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._attempts: TTLCache[tuple[str, ...], _Attempts] = TTLCache(KEPT_REPLIES, KEPT_SECONDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            await self._app(scope, receive, send)
        elif (key := Headers(scope=scope).get("idempotency-key")) is None:
            await self._listing_edits(scope, receive, send)
        else:
            for message in await self._reply(scope, receive, key):
                await send(dict(message))

    async def _reply(self, scope: Scope, receive: Receive, key: str) -> list[Message]:
        attempts = self._attempts.setdefault((current_user(), scope["path"], key), _Attempts())
        reply: list[Message] = []

        async def keep(message: Message) -> None:
            reply.append(message)

        async with attempts.turn:
            if attempts.reply:
                return attempts.reply
            await self._listing_edits(scope, receive, keep)
            if "edits" in Headers(scope=reply[0]):  # Any other request may as well be run again.
                attempts.reply = reply
        return reply

    async def _listing_edits(self, scope: Scope, receive: Receive, send: Send) -> None:
        made: list[int] = []

        async def send_with_edits(message: Message) -> None:
            if made and message["type"] == "http.response.start":
                MutableHeaders(scope=message)["edits"] = ",".join(map(str, made))
            await send(message)

        token = edits_made.set(made)
        try:
            await self._app(scope, receive, send_with_edits)
        finally:
            edits_made.reset(token)
