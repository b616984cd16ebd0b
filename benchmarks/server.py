"""Time a search over HTTP beside the Python call, then many clients beside one during an add."""

import argparse
import json
import os
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from benchmarks.processes import LIKECASE
from likecase import Archive

CLIENTS = 32
TURN_SECONDS = 2.0


@contextmanager
def running(*arguments: object) -> Iterator[subprocess.Popen[str]]:
    command = [*LIKECASE, *map(os.fspath, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


class Client:
    """The standard library's, which takes the least of the cores that it shares with the server."""

    def __init__(self, link: str) -> None:
        url = urlsplit(link)
        self._connection = HTTPConnection(url.netloc)
        token = url.query.removeprefix("token=")
        self._headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}

    def ask(self, route: str, body: object = None) -> Any:
        sent = body and json.dumps(body).encode()
        self._connection.request("POST" if body else "GET", f"/api/{route}", sent, self._headers)
        reply = self._connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise HTTPException(f"{route}: {reply.status} {content!r}")
        return json.loads(content)

    def search(self, image: int) -> None:
        if len(self.ask("search", {"image": image})["hits"]) != 10:
            raise HTTPException("expected ten hits")

    def close(self) -> None:
        self._connection.close()


def milliseconds(search: Callable[[int], object], image: int) -> float:
    started = time.perf_counter()
    search(image)
    return 1000 * (time.perf_counter() - started)


def overhead(archive: Archive, link: str) -> None:
    with closing(Client(link)) as client:
        ways = archive.search, client.search
        pairs = [[milliseconds(way, image) for way in ways] for image in archive.ids()[:300]]
    python, http = map(median, zip(*pairs, strict=True))
    print(f"a search: Python {python:.2f} ms, HTTP {http:.2f} ms, {http - python:.2f} ms more")


def turn(link: str, images: list[int], clients: int) -> Counter[str]:
    started = time.perf_counter()

    def keep_searching(first: int) -> Counter[str]:
        tally: Counter[str] = Counter()
        with closing(Client(link)) as client:
            while time.perf_counter() < started + TURN_SECONDS:
                try:
                    client.search(images[(first + CLIENTS * tally.total()) % len(images)])
                    tally["searches"] += 1
                except (OSError, ValueError, HTTPException):
                    tally["errors"] += 1
        return tally

    with ThreadPoolExecutor(clients) as pool:
        tallies = sum(pool.map(keep_searching, range(clients)), Counter())
    return tallies + Counter(seconds=time.perf_counter() - started)


def crowd(archive: Archive, link: str, more: list[Path], seconds: float) -> None:
    """One client and many take turns, so that both meet the same archive and the same load."""
    images = archive.ids()
    totals = {1: Counter(), CLIENTS: Counter()}
    with running("add", *more, "--archive", archive.path) as adding:
        while len(archive) == len(images) and adding.poll() is None:
            time.sleep(0.1)
        while totals[1]["seconds"] < seconds:
            turns = {clients: turn(link, images, clients) for clients in totals}
            if adding.poll() is not None:
                break
            totals = {clients: totals[clients] + turns[clients] for clients in totals}
    if not totals[1]:
        raise SystemExit("the add ended too soon; leave it more files with a smaller --images")
    one, many = (total["searches"] / total["seconds"] for total in totals.values())
    errors = sum(total["errors"] for total in totals.values())
    print(
        f"while {len(archive) - len(images):,} images were added: 1 client {one:.0f} searches a "
        f"second, {CLIENTS} clients {many:.0f}, {many / one:.2f}x; {errors} errors"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--images", type=int, default=1000, help="in the archive at first")
    parser.add_argument("--seconds", type=float, default=10, help="for each number of clients")
    options = parser.parse_args()
    files = sorted((options.data / "brain-tumours/images").iterdir())
    with TemporaryDirectory() as work, Archive(Path(work, "archive")) as archive:
        archive.add(*files[: options.images])
        with running("serve", "--archive", archive.path, "--port", "0", "--no-browser") as server:
            link = server.stdout.readline().strip()
            overhead(archive, link)
            crowd(archive, link, files[options.images :], options.seconds)


if __name__ == "__main__":
    main()
