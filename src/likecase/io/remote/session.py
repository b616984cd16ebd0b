"""The connection to a PACS: credentials, TLS, and failures in plain words."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from http.client import responses
from urllib.parse import quote, urlencode, urlsplit

import requests
from requests.auth import HTTPBasicAuth

from likecase.errors import UnavailableError
from likecase.io.remote.query import split_address
from likecase.io.remote.retrying import UnreachableError

TIMEOUTS = 5, 60
"""Seconds to connect, and to wait for the next bytes."""
TRANSIENT = {408, 429, 502, 503, 504}
PORTS = {"http": 80, "https": 443}
WRONG_ADDRESS = "; is this its DICOMweb address? That often ends in /dicom-web"
SIGN_IN = (
    "set LIKECASE_PACS_URL to its address, and LIKECASE_PACS_TOKEN, "
    "or LIKECASE_PACS_USER and LIKECASE_PACS_PASSWORD"
)


@contextmanager
def answer_from(
    url: str, accept: str, query: Mapping[str, str] | None = None, *, about: str
) -> Iterator[requests.Response]:
    """Yield the answer to a GET, to be read as it comes.

    The libraries' own messages are dropped, since they quote headers.
    """
    asked = urlencode(query or {}, safe="*,", quote_via=quote)
    try:
        with _session().get(
            url, params=asked, headers={"Accept": accept}, stream=True, timeout=TIMEOUTS
        ) as answer:
            answer.raise_for_status()
            yield answer
    except Exception as error:
        raise _explained(error, about) from None


@cache
def _session() -> requests.Session:
    session = requests.Session()
    session.auth = _sign  # Having one also keeps requests from reading ~/.netrc.
    session.max_redirects = 0  # They lead to a server that the user did not name.
    session.headers["Accept-Encoding"] = "identity"  # Deflating pixels is slower than sending them.
    return session


def _sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Add the credentials, but only for the server that LIKECASE_PACS_URL names."""
    if _origin(str(request.url)) == _origin(os.environ.get("LIKECASE_PACS_URL", "")):
        if token := os.environ.get("LIKECASE_PACS_TOKEN", "").strip():
            request.headers["Authorization"] = f"Bearer {token}"
        elif user := os.environ.get("LIKECASE_PACS_USER"):
            password = os.environ.get("LIKECASE_PACS_PASSWORD", "")
            HTTPBasicAuth(os.fsencode(user), os.fsencode(password))(request)
    return request


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or PORTS.get(parts.scheme)


def _explained(error: Exception, url: str) -> UnavailableError:
    doubt = "" if split_address(url)[1] else WRONG_ADDRESS
    match error:
        case requests.TooManyRedirects():
            return UnavailableError(url, "the PACS redirects elsewhere; give its final address")
        case requests.exceptions.SSLError() if "CERTIFICATE_VERIFY_FAILED" in str(error):
            advice = "if your site signs its own, name its CA file in REQUESTS_CA_BUNDLE"
            return UnavailableError(url, f"the PACS's certificate is not trusted; {advice}")
        case requests.exceptions.SSLError():
            return UnreachableError(url, "no TLS connection to the PACS could be made")
        case requests.HTTPError(response=requests.Response(status_code=status)):
            answer = f"the PACS answered {status} {responses.get(status, '')}".strip()
            if status in (401, 403):
                return UnavailableError(url, f"{answer}; {SIGN_IN}")
            if status in (400, 404, 405):
                return UnavailableError(url, answer + doubt)
            return (UnreachableError if status in TRANSIENT else UnavailableError)(url, answer)
        case requests.ConnectionError() | requests.Timeout():
            return UnreachableError(url, "the PACS does not answer")
        case requests.exceptions.ChunkedEncodingError():
            return UnreachableError(url, "the PACS broke off its answer")
    kind = type(error).__name__
    return UnavailableError(url, f"no DICOMweb answer came from there ({kind}){doubt}")
