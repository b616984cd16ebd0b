"""A PACS over the DICOM network (PS3.4 C): C-FIND lists it, and C-GET or C-MOVE fetches from it."""

import os
import ssl
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from pydicom import Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association

from likecase.arrays import batches
from likecase.errors import QueryError, UnavailableError
from likecase.io.dicom.dataset import values
from likecase.io.remote.association import (
    GUARDS,
    SUCCESS,
    SYNTAXES,
    TITLE,
    Keep,
    answer_to,
    application_entity,
)
from likecase.io.remote.query import (
    ATTRIBUTES,
    INSTANCES,
    KEYS,
    SERIES,
    Filters,
    FindResult,
    Match,
    Uids,
    address_of,
)
from likecase.io.remote.retrying import UnreachableError, with_retries

FIND, MOVE, GET = (f"1.2.840.10008.5.1.4.1.2.2.{number}" for number in (1, 2, 3))
"""The Study Root models (PS3.4 C.6.2.3)."""
LEVELS = ("STUDY", "SERIES", "IMAGE")
SCHEMES = ("dicom", "dicom+tls", "dicom+move", "dicom+move+tls", "dicom+tls+move")
PORT, TLS_PORT = 104, 2762
CONNECT_SECONDS = 5
MOVE_SECONDS = 3600
"""A PACS need not say anything while it moves a series (PS3.4 C.4.2.3.1)."""
CONTEXTS = 127
"""How many presentation contexts an association has room for, beside its query model."""
UIDS_A_REQUEST = 100
PENDING, WARNING, UNKNOWN_DESTINATION = (0xFF00, 0xFF01), 0xB000, 0xA801
CUT_SHORT = (0xFE00, 0xA700, 0xB001)
"""How servers end a search at their limit: as cancelled, out of resources, or with a warning."""
NOT_RECEIVING = "C-MOVE needs `likecase serve --dicom-port` on this archive, known to the PACS"
USUAL_CLASSES = [
    *(uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.MRImageStorage),
    *(uid.EnhancedMRImageStorage, uid.ComputedRadiographyImageStorage),
    *(uid.DigitalXRayImageStorageForPresentation, uid.BreastTomosynthesisImageStorage),
    *(uid.DigitalMammographyXRayImageStorageForPresentation, uid.UltrasoundImageStorage),
    *(uid.UltrasoundMultiFrameImageStorage, uid.PositronEmissionTomographyImageStorage),
    *(uid.NuclearMedicineImageStorage, uid.XRayAngiographicImageStorage),
    *(uid.XRayRadiofluoroscopicImageStorage, uid.SecondaryCaptureImageStorage),
    *(uid.SegmentationStorage, uid.RTStructureSetStorage, uid.BasicTextSRStorage),
    *(uid.EnhancedSRStorage, uid.ComprehensiveSRStorage, uid.XRayRadiationDoseSRStorage),
]
"""What C-GET offers to take, where the PACS does not say what a series holds."""


class DimsePacs:
    """A `Pacs` at dicom://AET@HOST:PORT, or with +move, +tls or both after "dicom"."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        self.address, self._title = address, unquote(parts.username or "")
        self.moves, self._is_encrypted = "move" in parts.scheme, "tls" in parts.scheme
        try:
            self._host, port = parts.hostname or "", parts.port
            is_sound = parts.scheme in SCHEMES and self._host and not parts.path
        except ValueError:
            is_sound = False
        if not (is_sound and 0 < len(self._title.strip()) <= 16 and self._title.isascii()):
            raise QueryError(
                "a PACS on the DICOM network is written dicom://AET@HOST:PORT, or with dicom+move, "
                f"dicom+tls or dicom+move+tls in front, not {address}"
            )
        self._port = port or (TLS_PORT if self._is_encrypted else PORT)
        self._finding: Association | None = None

    def find(self, level: int, within: Uids, filters: Filters, *, stated: int = 0) -> FindResult:
        keys = dict.fromkeys(ATTRIBUTES[level], "") | dict(zip(KEYS, within, strict=False))
        return with_retries(partial(self._find, level, within, _identifier(level, keys | filters)))

    def series_across(self, filters: Filters) -> dict[str, Match]:
        """Return none. It takes a relational query, which few support (PS3.4 C.4.1.2.2)."""
        return {}

    def members(self, within: Uids) -> None:
        return None

    def fetch(
        self, series: Uids, instances: Sequence[Match], keep: Keep, *, whole: bool = False
    ) -> None:
        """Fetch some instances of a series, or the `whole` of it.

        C-GET hands them to `keep`. C-MOVE has them sent to whoever receives as LIKECASE.
        """
        keys, uids = dict(zip(KEYS, series, strict=False)), [i[KEYS[INSTANCES]] for i in instances]
        lists = ({KEYS[INSTANCES]: "\\".join(some)} for some in batches(uids, UIDS_A_REQUEST))
        requests = [_identifier(INSTANCES, keys | each) for each in lists]
        stated = {instance["SOPClassUID"] for instance in instances}
        classes = sorted(stated)[:CONTEXTS] if stated and all(stated) else USUAL_CLASSES
        for request in [_identifier(SERIES, keys)] if whole else requests:
            with_retries(partial(self._fetch, series, request, classes, keep))

    def close(self) -> None:
        if self._finding is not None:
            self._finding.release()
        self._finding = None

    def _find(self, level: int, within: Uids, request: Dataset) -> FindResult:
        if not (self._finding and self._finding.is_established):
            self._finding = self._associate(FIND)
        matches, place = {}, address_of(self.address, within)
        try:
            for status, found in _answers(place, partial(self._finding.send_c_find, request, FIND)):
                if status.Status in PENDING and found is not None:
                    match = {key: _text(found, key) for key in ATTRIBUTES[level]}
                    matches[match[KEYS[level]]] = match
                elif status.Status != SUCCESS and not (matches and status.Status in CUT_SHORT):
                    raise UnavailableError(place, f"C-FIND got the status {status.Status:04X}")
        except BaseException:
            self._finding.abort()
            raise
        return FindResult(matches, status.Status != SUCCESS)

    def _fetch(self, series: Uids, request: Dataset, classes: Sequence[str], keep: Keep) -> None:
        place, name = address_of(self.address, series), "C-MOVE" if self.moves else "C-GET"
        if self.moves:
            association = self._associate(MOVE)
            association.dimse_timeout = association.network_timeout = MOVE_SECONDS
            send = partial(association.send_c_move, request, TITLE, MOVE)
        else:
            association = self._associate(GET, classes)
            association.bind(evt.EVT_C_STORE, answer_to, [keep])
            send = partial(association.send_c_get, request, GET)
        try:
            *_, (status, _) = _answers(place, send)
        except BaseException:
            association.abort()
            raise
        association.release()
        if status.Status == UNKNOWN_DESTINATION:
            raise UnavailableError(place, f"the PACS does not know {TITLE} as a destination")
        if status.Status not in (SUCCESS, WARNING) or status.get("NumberOfFailedSuboperations"):
            reason = f"{name} got the status {status.Status:04X}"
            raise UnavailableError(place, f"{reason}; {NOT_RECEIVING}" if self.moves else reason)

    def _associate(self, model: str, classes: Sequence[str] = ()) -> Association:
        entity, opened = application_entity(), list[evt.Event]()
        entity.connection_timeout = CONNECT_SECONDS
        # A context carries one syntax, and the PACS may be unable to convert what it has stored.
        syntaxes = SYNTAXES[: CONTEXTS // max(len(classes), 1)]
        contexts = [build_context(model)] + [build_context(c, s) for c in classes for s in syntaxes]
        try:
            association = entity.associate(
                *(self._host, self._port, contexts, self._title),
                ext_neg=[build_role(each, scp_role=True) for each in classes],
                tls_args=(_tls(self.address), self._host) if self._is_encrypted else None,
                evt_handlers=[*GUARDS, (evt.EVT_CONN_OPEN, opened.append)],
            )
        except OSError:
            raise UnreachableError(self.address, "the PACS's host name is not known") from None
        if model in [context.abstract_syntax for context in association.accepted_contexts]:
            return association
        association.abort()
        if association.is_rejected:
            reason = f"the PACS refuses the call; check its AE title, and that it knows {TITLE}"
            raise UnavailableError(self.address, reason)
        if association.rejected_contexts:
            advice = "C-GET; try dicom+move://" if model == GET else "the Study Root model"
            raise UnavailableError(self.address, f"the PACS does not offer {advice}")
        if self._is_encrypted and not opened:
            reason = "no TLS connection could be made; check the port, and LIKECASE_DICOM_CA"
            raise UnreachableError(self.address, reason)
        raise UnreachableError(self.address, "the PACS does not answer")


connect = DimsePacs


def _answers(place: str, send: Any) -> Iterator[tuple[Dataset, Dataset | None]]:
    """Yield each (status, identifier). The library tells of a lost connection by an empty one."""
    broken = UnreachableError(
        place, f"the PACS broke off its answer; it may not allow {TITLE} this"
    )
    try:
        for status, found in send():
            if "Status" not in status:
                raise broken
            yield status, found
    except RuntimeError:
        raise broken from None


def _identifier(level: int, keys: Filters) -> Dataset:
    request = Dataset()
    request.QueryRetrieveLevel = LEVELS[level]
    if not all(map(str.isascii, keys.values())):
        request.SpecificCharacterSet = "ISO_IR 192"
    for key, value in keys.items():  # Ranges and wild cards are not valid as values.
        kind = dictionary_VR(key)
        request.add(DataElement(key, kind, value or None, validation_mode=config.IGNORE))
    return request


def _text(found: Dataset, keyword: str) -> str:
    return "\\".join(str(each).strip(" \0") for each in values(found, keyword))


def _tls(address: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=os.environ.get("LIKECASE_DICOM_CA") or None)
        if certificate := os.environ.get("LIKECASE_DICOM_CERTIFICATE"):
            context.load_cert_chain(certificate, os.environ.get("LIKECASE_DICOM_KEY") or None)
    except OSError as error:
        raise UnavailableError(address, f"cannot use the certificates for DICOM: {error}") from None
    return context
