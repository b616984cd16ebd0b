"""A network between the page and a real server, which can be made slow, or made to break."""

import asyncio
import re
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace


class Network:
    """Each rule applies to the requests whose "METHOD /path" matches its pattern."""

    def __init__(self):
        self._rules = []

    def around(self, app):
        async def carry(scope, receive, send):
            line = f"{scope.get('method')} {scope.get('path')}"
            rule = next((each for each in self._rules if re.search(each.pattern, line)), None)
            if rule is None:
                return await app(scope, receive, send)
            rule.met.set()
            return await rule.carry(app, scope, receive, send)

        return carry

    def holding(self, pattern):
        """Keep the replies back until the context ends. Yields an event for the first request."""
        released = Event()

        async def carry(app, scope, receive, send):
            async def send_late(message):
                while not released.is_set():
                    await asyncio.sleep(0.01)
                await send(message)

            await app(scope, receive, send_late)

        return self._applying(pattern, carry, released.set)

    def breaking(self, pattern, *, after_arrival=False):
        """Cut the connection: before the server has the request, or once it has done the work."""

        async def carry(app, scope, receive, send):
            if after_arrival:
                await app(scope, receive, lambda _: asyncio.sleep(0))
            send.__self__.transport.abort()
            while (await receive())["type"] != "http.disconnect":
                pass

        return self._applying(pattern, carry)

    @contextmanager
    def _applying(self, pattern, carry, end=lambda: None):
        rule = SimpleNamespace(pattern=pattern, carry=carry, met=Event())
        self._rules = [*self._rules, rule]
        try:
            yield rule.met
        finally:
            self._rules = [each for each in self._rules if each is not rule]
            end()
