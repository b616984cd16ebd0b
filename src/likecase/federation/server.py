"""A member that is another likecase server. Its token goes into one header, and nowhere else."""

import json
import re
import ssl
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from http.client import responses
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

import httpx
from pydantic import TypeAdapter, ValidationError

from likecase.errors import ArchiveError, LikecaseError, QueryError
from likecase.federation.answering import Greeting, Request, SearchAnswer
from likecase.federation.members import AT_ONCE, too_slow
from likecase.federation.wire import (
    Described,
    DescribeRequest,
    MemberAnswer,
    MemberHit,
    MemberRequest,
    Message,
)
from likecase.locations import is_loopback
from likecase.records import Hit, ImageDescriptors, Query
from likecase.search.describing import Purpose
from likecase.search.survey import Survey

CONNECT_SECONDS = 5
MOST_BYTES = 2**28
TOKEN = re.compile(r"[!-~]+")
NOT_A_MEMBER = "it does not answer as this version of likecase does"

T = TypeVar("T")
_reader: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def address_and_token(link: str, token: str | None) -> tuple[str, str]:
    """Split the link that a server prints. No error repeats it, since it may hold a secret."""
    try:
        parts = urlsplit(link)
        httpx.URL(address := f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}")
        sound = parts.hostname and parts.port != 0 and not re.search("[@=&]", address)
    except (ValueError, httpx.InvalidURL):
        sound = False
    if not sound or parts.scheme not in ("http", "https"):
        raise QueryError("a server's link looks like https://HOST:PORT/?token=TOKEN")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise QueryError(f"{address} would get its token and send its hits unencrypted; use https")
    token = (token or parse_qs(parts.query).get("token", [""])[0]).strip()
    if not TOKEN.fullmatch(token):
        raise QueryError(f"{address} needs its token: give {address}/?token=TOKEN, or (URL, TOKEN)")
    return address, token


class ServerMember:
    """An HTTP client for another server's `/api/member` routes."""

    def __init__(self, name: str | None, link: str, token: str | None, timeout: float) -> None:
        self.address, self._token = address_and_token(link, token)
        self.name, self._timeout = name or self.address, timeout
        self._threads = ThreadPoolExecutor(AT_ONCE)
        self._client = httpx.Client(
            base_url=f"{self.address}/api/member",
            headers={"authorization": f"Bearer {self._token}", "accept-encoding": "identity"},
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            verify=self.address.startswith("https") and ssl.create_default_context(),
            trust_env=False,  # A proxy is a server that the user did not name.
        )

    def ask(self, operation: str, *arguments: object) -> Future[Any]:
        return self._threads.submit(self._explained, operation, *arguments)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def greet(self) -> Greeting:
        return self._fetch("greeting", None, Greeting)

    def get(self, image: int) -> Hit:
        return self._fetch(f"images/{image:d}", None, MemberHit).read()

    def describe(self, query: Query, purpose: Purpose) -> list[ImageDescriptors]:
        return self._fetch("describe", DescribeRequest.of(query, purpose), Described).read()

    def survey(self, request: Request) -> Survey:
        return self._fetch("survey", MemberRequest.of(request), Survey)

    def search(self, request: Request) -> SearchAnswer:
        return self._fetch("search", MemberRequest.of(request), MemberAnswer).read()

    def _explained(self, operation: str, *arguments: object) -> Any:
        """Run an operation, and replace the libraries' errors, which hold the token."""
        failure: LikecaseError
        try:
            return getattr(self, operation)(*arguments)
        except ValidationError as error:
            fault = error.errors()[0]
            failure = QueryError(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}")
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            failure = ArchiveError(
                "its certificate is not trusted; name your site's CA file in SSL_CERT_FILE"
                if "CERTIFICATE_VERIFY_FAILED" in str(error)
                else "it cannot be reached"
            )
        except httpx.TimeoutException:
            failure = too_slow(self._timeout)
        except httpx.HTTPError:
            failure = ArchiveError("it broke off its answer")
        raise failure

    def _fetch(self, path: str, body: Message | None, reply: type[T]) -> T:
        deadline, content = time.monotonic() + self._timeout, bytearray()
        sent = body and body.model_dump(mode="json")
        with self._client.stream("POST" if body else "GET", path, json=sent) as response:
            for chunk in response.iter_raw():
                content += chunk
                if time.monotonic() > deadline:
                    raise too_slow(self._timeout)
                if len(content) > MOST_BYTES:
                    raise ArchiveError(f"its answer is past the limit of {MOST_BYTES // 2**20} MiB")
        if response.status_code != httpx.codes.OK:
            raise self._refusal(response.status_code, content)
        try:
            answer: T = _reader(reply).validate_json(content)
        except ValidationError:
            raise ArchiveError(NOT_A_MEMBER) from None
        return answer

    def _refusal(self, status: int, content: bytearray) -> LikecaseError:
        if status == httpx.codes.UNAUTHORIZED:
            return ArchiveError("it refuses the token")
        if status in (httpx.codes.NOT_FOUND, httpx.codes.METHOD_NOT_ALLOWED):
            return ArchiveError(NOT_A_MEMBER)
        said = f"it answered {status} {responses.get(status, '')}".strip()
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            said = str(json.loads(content)["detail"]).replace(self._token, "TOKEN")[:1000]
        return QueryError(said) if status == httpx.codes.BAD_REQUEST else ArchiveError(said)
