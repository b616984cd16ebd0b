"""A network between the page and a real server, which can be made slow, or made to break."""

import asyncio
import random
import re
import time
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

LAG_SECONDS = 0.8
"""Longer than a viewer waits for an original."""


class Network:
    """Each rule applies to the requests whose "METHOD /path" matches its pattern.

    It is in force once those that were already under way have been answered.
    """

    def __init__(self, seed=None):
        """With a seed, a third of the API's routes lag, on the way there or on the way back."""
        self._rules, self._under_way, self._seed = [], [], seed

    def around(self, app):
        async def carry(scope, receive, send):
            line = f"{scope.get('method')} {scope.get('path')}"
            rule = next((each for each in self._rules if re.search(each.pattern, line)), None)
            if rule:
                rule.met.set()
                return await rule.carry(app, scope, receive, send)
            self._under_way.append(line)
            try:
                return await self._lagging(app, line)(scope, receive, send)
            finally:
                self._under_way.remove(line)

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

    def _lagging(self, app, line):
        if not self._seed or "/api/" not in line or "thumbnail" in line:
            return app
        route = re.sub(r"\d", "", line)
        way = random.Random(f"{self._seed} {route}").choice(["there", "back", *[None] * 4])

        async def carry(scope, receive, send):
            async def send_late(message):
                await asyncio.sleep(LAG_SECONDS * (way == "back" and "status" in message))
                await send(message)

            await asyncio.sleep(LAG_SECONDS * (way == "there"))
            await app(scope, receive, send_late)

        return carry

    @contextmanager
    def _applying(self, pattern, carry, end=lambda: None):
        rule = SimpleNamespace(pattern=pattern, carry=carry, met=Event())
        self._rules = [*self._rules, rule]
        try:
            while re.search(pattern, "\n".join(self._under_way)):
                time.sleep(0.01)
            yield rule.met
        finally:
            self._rules = [each for each in self._rules if each is not rule]
            end()
