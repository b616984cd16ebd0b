"""Listen, and serve until interrupted."""

import os
import signal
import socket
import ssl
import warnings
from threading import Timer
from types import FrameType

import uvicorn

from likecase.archive import Archive
from likecase.errors import LikecaseError
from likecase.web.app import create_app
from likecase.web.limits import MAX_JSON_BYTES
from likecase.web.settings import Settings

DEFAULT_PORT = 8642
STOPPING_SECONDS = {signal.SIGINT: 1.8, signal.SIGTERM: 8.0}
"""A person at Ctrl-C waits less than a service manager does. Docker's waits for 10 s."""
CLOSING_SECONDS = 0.8
"""The last part of that time, which is kept for closing the archive."""
KEEP_ALIVE_SECONDS = 75
"""Longer than a proxy keeps an idle connection, or it might reuse one just as it is closed."""


class _Uvicorn(uvicorn.Server):
    patience: float | None = None

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, do not raise the signal again: the archive is yet to be closed."""
        self.patience = STOPPING_SECONDS.get(signal.Signals(sig), min(STOPPING_SECONDS.values()))
        self.config.timeout_graceful_shutdown = int(self.patience - CLOSING_SECONDS)
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """After a signal, end the process even if an audit or a download is still at work.

        Nothing can interrupt their threads, and an archive loses nothing by it.
        """
        if self.patience:
            deadline = Timer(self.patience, os._exit, [0])
            deadline.daemon = True
            deadline.start()
        await super().shutdown(sockets)


class Server:
    """Accepts connections as soon as it is made, and answers them once it runs."""

    def __init__(self, archive: Archive, settings: Settings, port: int | None = None) -> None:
        """Without a `port`, it takes the usual one, or any if that is in use."""
        self._app = create_app(archive, settings)
        self._authenticator = self._app.state.authenticator
        if settings.user_header and not self._authenticator.has_users:
            raise LikecaseError(
                "--user-header needs users, for their roles; see likecase users add"
            )
        if archive.catalog.read_only and self._authenticator.has_users:
            raise LikecaseError(f"{archive.path} has users, so it must be writable, for its log")
        config = uvicorn.Config(
            self._app,
            ssl_certfile=settings.certificate,
            ssl_keyfile=settings.key,
            access_log=False,  # URLs hold the token, and patient ids in filters.
            log_level="warning",
            log_config=None,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            server_header=False,
            proxy_headers=False,
            ws="none",
            http="h11",
            h11_max_incomplete_event_size=MAX_JSON_BYTES,  # Room for any filters in a URL.
            timeout_graceful_shutdown=1,
        )
        try:
            config.load()
        except (ssl.SSLError, FileNotFoundError) as error:
            raise LikecaseError(f"cannot use {settings.certificate} and its key: {error}") from None
        self._uvicorn = _Uvicorn(config)
        self._socket = _listening(settings.host, [DEFAULT_PORT, 0] if port is None else [port])
        self.port: int = self._socket.getsockname()[1]
        self.address = settings.address(self.port)
        self.link = self._link(settings.token)
        self.audience = (
            "Only the archive's users can sign in."
            if self._authenticator.has_users
            else "Anyone with this link can see the archive."
        )

    def single_use_link(self) -> str:
        return self._link(self._authenticator.ticket())

    def _link(self, token: str) -> str:
        return (
            f"{self.address}/"
            if self._authenticator.has_users
            else f"{self.address}/?token={token}"
        )

    def run(self) -> None:
        # Parsers quote header values in warnings. The readers silence them, but that is not
        # thread-safe unless the state that they go back to is silent too.
        with warnings.catch_warnings(action="ignore"), self._socket:
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True


def _listening(host: str, ports: list[int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, ports[0]), family=family)
    except OSError as error:
        if ports[1:]:
            return _listening(host, ports[1:])
        number = error.errno or 0  # Negative for a name that does not resolve.
        reason = os.strerror(number).lower() if number > 0 else "no such host"
        raise LikecaseError(f"cannot listen on {host}, port {ports[0]}: {reason}") from None
    # Connections inherit this. asyncio sets it only on sockets that it made, and without it
    # every reply's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
