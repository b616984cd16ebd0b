"""What both ends of a DICOM association share: AE title, transfer syntaxes and C-STORE."""

import logging
import socket
from collections.abc import Callable
from typing import Any

from pydicom import uid
from pynetdicom import AE, _config, evt

from likecase.errors import DecoderError, LikecaseError, ReadError
from likecase.io.dicom.codecs import DECODERS

TITLE = "LIKECASE"
SILENCE_SECONDS = 60
"""How long the other end may say nothing."""
MAX_OBJECT_BYTES = 2**31
"""An object is held in memory until it is complete, since it may not reach the disk as it came."""
PDU_BYTES = 2**18
COMMON = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEGLosslessSV1]
LOSSLESS = [uid.JPEG2000Lossless, uid.JPEGLSLossless, uid.RLELossless, uid.JPEGLossless]
SYNTAXES = list(dict.fromkeys([*COMMON, *LOSSLESS, *uid.UncompressedTransferSyntaxes, *DECODERS]))
"""All that can be read. A sender who offers several is asked for the first, and so for no loss."""

SUCCESS, DISCARDED, NO_RESOURCES, NOT_UNDERSTOOD = 0x0000, 0xB006, 0xA700, 0xC000
"""Answers to a C-STORE (PS3.4 B.2.3). The second is a warning, after which a sender goes on."""

Keep = Callable[[bytes], object]
"""Stores a DICOM file, and returns None if it is not wanted."""

# The library logs whole queries and UIDs, and formats them even where nobody listens.
logging.getLogger("pynetdicom").setLevel(logging.CRITICAL + 1)
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class _Entity(AE):
    def _create_socket(self, assoc: Any, *others: Any) -> Any:
        """Set up an association that this end asks for, before its threads start."""
        assoc.dul.daemon = True  # Or a PACS that hangs would keep the process from ending.
        # pynetdicom 3.0 pauses its polling thread during a request, but not in time if requests
        # follow each other closely. That thread then takes a response, and a match is lost.
        take = assoc.dimse.get_msg
        assoc.dimse.get_msg = lambda block=False: take(block) if block else (None, None)
        return super()._create_socket(assoc, *others)


def application_entity() -> AE:
    """Return the AE called LIKECASE, with its timeouts set."""
    entity = _Entity(TITLE)
    entity.maximum_pdu_size = PDU_BYTES
    entity.network_timeout = entity.dimse_timeout = entity.acse_timeout = SILENCE_SECONDS
    return entity


def answer_to(event: evt.Event, keep: Keep) -> int:
    """Hand on the object of a C-STORE, and return the status to answer with."""
    try:
        return DISCARDED if keep(event.encoded_dataset()) is None else SUCCESS
    except (LikecaseError, OSError) as error:
        is_damaged = isinstance(error, ReadError) and not isinstance(error, DecoderError)
        return NOT_UNDERSTOOD if is_damaged else NO_RESOURCES
    except Exception:
        logging.getLogger("likecase.dicomnet").exception("an object could not be stored")
        return NO_RESOURCES


def _prepare(event: evt.Event) -> None:
    if event.assoc.is_acceptor:
        event.assoc.dul.daemon = True
    connection: Any = event.assoc.dul.socket
    # Without these, each answer waits 40 ms, and a peer that stalls inside a PDU hangs a thread.
    connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.socket.settimeout(SILENCE_SECONDS)


def _limit(event: evt.Event) -> None:
    message = event.assoc.dimse.message
    if message and message.data_set and message.data_set.tell() > MAX_OBJECT_BYTES:
        message.data_set.truncate(0)
        event.assoc.abort(block=False)


GUARDS: list[evt.EventHandlerType] = [(evt.EVT_CONN_OPEN, _prepare), (evt.EVT_PDU_RECV, _limit)]
"""Handlers for every association."""
