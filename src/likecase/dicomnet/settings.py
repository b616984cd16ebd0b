"""The settings of the C-STORE service. Importing them needs no DICOM library."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from likecase.errors import QueryError
from likecase.locations import is_loopback

SENDER = re.compile(r"([ -\[\]-~]{1,16})@\[?([\w.:-]+)\]?")
"""An AE title has up to 16 characters, and no backslash (PS3.5 6.2)."""


class Sender(NamedTuple):
    """An AE title and a host that may send objects."""

    title: str
    host: str

    @classmethod
    def of(cls, text: str) -> Self:
        """Read AET@HOST."""
        if not (found := SENDER.fullmatch(text)) or not found[1].strip():
            raise QueryError(f"a sender is written AET@HOST, such as PACS@192.0.2.10, not {text}")
        return cls(found[1].strip(), found[2])


@dataclass(frozen=True, kw_only=True)
class ReceiverSettings:
    """Where to listen, whom to accept, and the certificates for TLS."""

    port: int
    senders: tuple[Sender, ...]
    host: str = "127.0.0.1"
    certificate: Path | None = None
    key: Path | None = None
    authorities: Path | None = None
    """With it, a sender must show a certificate that one of these has signed."""
    unencrypted: bool = False
    """The caller's word that the network may carry patients' images without TLS."""

    def __post_init__(self) -> None:
        if not self.senders:
            raise QueryError("--dicom-port needs --dicom-allow AET@HOST for each sender")
        if (self.key or self.authorities) and not self.certificate:
            raise QueryError("--dicom-key and --dicom-ca need --dicom-certificate")
        if not (self.certificate or self.unencrypted or is_loopback(self.host)):
            raise QueryError(
                f"receiving on {self.host} would carry patients' images unencrypted; give "
                "--dicom-certificate and --dicom-key, or --dicom-unencrypted if senders lack TLS"
            )
