"""The least that passes for a PACS: DICOMweb for a few objects, on loopback."""

import json
import re

from tests.ingest.servers import answering
from tests.io.files import dicom_bytes


def pacs_of(*objects, answers=None):
    """Each object must be a study of its own. The server is down once the context has ended.

    It hangs while the event `answers` is clear.
    """

    def answer(path):
        if answers is not None:
            answers.wait()
        route, _, query = path.partition("?")
        study = re.search(r"/studies/([0-9.]+)", route)
        found = [each for each in objects if not study or each.StudyInstanceUID == study[1]]
        if "/instances/" in route:
            part = b"--edge\r\nContent-Type: application/dicom\r\n\r\n" + dicom_bytes(found[0])
            kind = 'multipart/related; type="application/dicom"; boundary=edge'
            return 200, {"Content-Type": kind}, part + b"\r\n--edge--\r\n"
        matches = [each.to_json_dict() for each in found if "offset=0" in query]
        return 200, {"Content-Type": "application/dicom+json"}, json.dumps(matches).encode()

    return answering(answer)
