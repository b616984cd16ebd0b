"""Receive objects by C-STORE, from listed senders alone."""

import logging
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from functools import partial
from ipaddress import IPv6Address, ip_address
from pathlib import Path
from socketserver import BaseServer
from threading import Lock, Thread
from typing import Any

from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from likecase.archive import Archive
from likecase.dicomnet.settings import ReceiverSettings, Sender
from likecase.errors import LikecaseError
from likecase.ingest.receiving import receive
from likecase.io.remote.association import (
    DISCARDED,
    GUARDS,
    SUCCESS,
    SYNTAXES,
    TITLE,
    answer_to,
    application_entity,
)
from likecase.locations import is_loopback
from likecase.store.access_log import Event

ASSOCIATIONS = 16
"""At once. A sender beyond these is told to come back."""
HANDSHAKE_SECONDS = 10
UNKNOWN_CALLER = 1, 1, 3
"""The result, source and reason of the rejection (PS3.8 9.3.4)."""
log = logging.getLogger("likecase.dicomnet")


class _Listener(ThreadedAssociationServer):
    """A server that refuses unknown hosts before reading a byte.

    The TLS handshake runs in the connection's own thread, so a stalled one holds up no other.
    """

    daemon_threads = True
    request_queue_size = 64
    admits: Callable[[str], bool]
    refuse: Callable[[str, str], None]
    tls: ssl.SSLContext | None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self.admits(client_address[0])

    def finish_request(self, request: Any, client_address: Any) -> None:
        if self.tls:
            request.settimeout(HANDSHAKE_SECONDS)
            try:
                request = self.tls.wrap_socket(request, server_side=True)
            except OSError:
                return self.refuse(client_address[0], "no TLS connection could be made")
        return super().finish_request(request, client_address)

    def service_actions(self) -> None:
        """Do nothing. The library would collect all garbage twice a minute, and stall searches."""


class Receiver:
    """A C-STORE service. It binds its port when it is made, and answers once it is started."""

    def __init__(
        self, archive: Archive, reception: ReceiverSettings, on_arrival: Callable[[Path], None]
    ) -> None:
        """Bind the port. `on_arrival` gets each new file, unless a C-MOVE of ours asked for it."""
        archive.catalog.refuse_if_read_only()
        self._archive, self._on_arrival, self._host = archive, on_arrival, reception.host
        self._allowed = {(s.title, at) for s in reception.senders for at in _addresses(s)}
        self.counts: Counter[str] = Counter()
        """Of objects that were "received" or "discarded", and of what was "refused"."""
        self._lock, self._thread = Lock(), Thread(target=self._listen, name="dicom", daemon=True)
        self._entity = entity = application_entity()
        entity.require_called_aet, entity.maximum_associations = True, ASSOCIATIONS
        entity.add_supported_context(Verification)
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), list(SYNTAXES))
        handlers: list[evt.EventHandlerType] = [
            *GUARDS,
            (evt.EVT_REQUESTED, self._check_caller),
            (evt.EVT_C_STORE, self._store),
        ]
        tls, address = _tls(reception), (reception.host, reception.port)
        try:
            listener = entity.make_server(address, evt_handlers=handlers, server_class=_Listener)
        except OSError as error:
            reason = (error.strerror or "no such host").lower()
            raise LikecaseError(
                f"cannot receive on {reception.host}, port {reception.port}: {reason}"
            ) from None
        assert isinstance(listener, _Listener)
        listener.admits, listener.refuse, listener.tls = self._admits, self._refuse, tls
        self._listener, self.port = listener, listener.server_address[1]

    def start(self) -> None:
        log.info("receiving as %s on %s, port %d", TITLE, self._host, self.port)
        if is_loopback(self._host) and not all(is_loopback(at) for _, at in self._allowed):
            log.warning("senders on other machines cannot reach that address; give --dicom-host")
        self._thread.start()

    def stop(self) -> None:
        """Close the port and every association. What was not acknowledged will be sent again."""
        if self._thread.is_alive():
            BaseServer.shutdown(self._listener)  # The library's own expects to have started it.
        self._listener.server_close()
        for association in self._listener.active_associations:
            association.abort(block=False)

    def _listen(self) -> None:
        self._listener.serve_forever(0.1)

    def _admits(self, host: str) -> bool:
        if not (listed := any(address == _plain(host) for _, address in self._allowed)):
            self._refuse(host, "it is not among --dicom-allow")
        return listed

    def _check_caller(self, event: evt.Event) -> None:
        caller: Any = event.assoc.requestor
        if (caller.primitive.calling_ae_title.strip(), _plain(caller.address)) not in self._allowed:
            self._refuse(caller.address, "its AE title is not among --dicom-allow")
            event.assoc.acse.send_reject(*UNKNOWN_CALLER)
            event.assoc.kill()
        elif caller.primitive.called_ae_title.strip() != TITLE:
            self._refuse(caller.address, f"it called another AE title than {TITLE}")

    def _store(self, event: evt.Event) -> int:
        request: Any = event.request
        is_pulled = request.MoveOriginatorApplicationEntityTitle == TITLE
        status = answer_to(event, partial(self._keep, announce=not is_pulled))
        if status in (SUCCESS, DISCARDED):
            self._count("received" if status == SUCCESS else "discarded")
        else:
            self._refuse(event.assoc.requestor.address, f"an object got the status {status:04X}")
        return status

    def _keep(self, content: bytes, *, announce: bool) -> Path | None:
        path = receive(self._archive.catalog, self._archive.workers, content)
        if path and announce:
            self._on_arrival(path)
        return path

    def _refuse(self, host: str, reason: str) -> None:
        self._count("refused")
        log.warning("refused %s: %s", host, reason)
        self._archive.catalog.log.record_all([(Event(None, host, "refuse", "DICOM", reason), ())])

    def _count(self, outcome: str) -> None:
        with self._lock:
            self.counts[outcome] += 1


def _addresses(sender: Sender) -> set[str]:
    try:
        return {_plain(str(found[4][0])) for found in socket.getaddrinfo(sender.host, None)}
    except (OSError, UnicodeError):
        raise LikecaseError(f"--dicom-allow names {sender.host}, which is no known host") from None


def _plain(host: str) -> str:
    """Return an IPv4 address as such, though a socket for both families gives it as IPv6."""
    address = ip_address(host.partition("%")[0])
    return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)


def _tls(reception: ReceiverSettings) -> ssl.SSLContext | None:
    if reception.certificate is None:
        return None
    try:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=reception.authorities)
        context.load_cert_chain(reception.certificate, reception.key)
    except OSError as error:
        raise LikecaseError(f"cannot use the certificates for DICOM: {error}") from None
    if reception.authorities:
        context.verify_mode = ssl.CERT_REQUIRED
    return context
