"""Have many users work while studies arrive by C-STORE, and the server is killed and restarted.

Exits with 1 if a request failed outside an outage, or if anything that was acknowledged is lost.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import numpy as np
import psutil
import pydicom
from pynetdicom import AE

from benchmarks.processes import LIKECASE
from likecase import Archive
from likecase.evaluation.simulation import simulate_patient, write_collection, write_series

SENDER = "SCANNER"
PATIENCE_SECONDS = 120


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Service:
    """The server, as a service manager runs it."""

    def __init__(self, archive: Path) -> None:
        self.port, self.dicom_port = free_port(), free_port()
        self._command = [
            *(*LIKECASE, "serve", "--archive", str(archive), "--no-browser"),
            *("--port", str(self.port), "--dicom-port", str(self.dicom_port)),
            *("--dicom-allow", f"{SENDER}@127.0.0.1"),
        ]
        self.outages: list[list[float]] = []
        self.start()

    def start(self) -> None:
        self.process = psutil.Popen(self._command, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", self.port)) as probe:
                probe.request("GET", "/health")
                if probe.getresponse().status == 200:
                    return
            time.sleep(0.05)
        raise SystemExit(f"the server exited with {self.process.returncode}")

    def kill_and_restart(self) -> None:
        self.outages.append(outage := [time.monotonic(), float("inf")])
        self.process.kill()
        self.process.wait()
        self.start()
        outage[1] = time.monotonic()

    def was_down_since(self, moment: float) -> bool:
        return any(end >= moment for _, end in self.outages)

    def megabytes(self) -> tuple[float, float]:
        """Return what the server holds, and what its decoders do."""
        decoders = 0
        for each in self.process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                decoders += each.memory_info().rss
        return self.process.memory_info().rss / 1e6, decoders / 1e6


@dataclass
class Tally:
    """What one user or sender met."""

    outcomes: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    search_seconds: list[float] = field(default_factory=list)
    acknowledged: list[Any] = field(default_factory=list)

    def note_failure(self, service: Service, since: float, error: object) -> None:
        if service.was_down_since(since):
            self.outcomes["in an outage"] += 1
        else:
            self.errors.append(repr(error))


def work(
    service: Service, name: str, token: str, images: list[int], pause: float, stop: Event
) -> Tally:
    """Search, look at the hits, open one, and now and then label it; with a pause between."""
    chance, tally = random.Random(name), Tally()
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    connection = HTTPConnection("127.0.0.1", service.port, timeout=PATIENCE_SECONDS)
    connected = time.monotonic()

    def ask(route: str, body: object = None) -> bytes:
        sent = body and json.dumps(body).encode()
        connection.request("POST" if body else "GET", f"/api/{route}", sent, headers)
        reply = connection.getresponse()
        content = reply.read()
        if reply.status != 200:
            raise ValueError(f"{route}: {reply.status} {content!r}")
        tally.outcomes["answered"] += 1
        return content

    with closing(connection):
        for turn in count():
            if stop.wait(chance.uniform(0, 2 * pause)):
                break
            started = time.monotonic()
            connected = connected if connection.sock else started
            try:
                found = ask("search", {"image": chance.choice(images), "other_patients": True})
                tally.search_seconds.append(time.monotonic() - started)
                hits = [hit["id"] for hit in json.loads(found)["hits"]]
                for hit in hits:
                    ask(f"images/{hit}/thumbnail")
                ask(f"images/{(chosen := chance.choice(hits))}/case")
                ask(f"images/{chosen}/pixels")
                if chance.random() < 0.2:
                    ask("labels", {"images": [chosen], "values": {name: turn}})
                    tally.acknowledged.append((chosen, name, turn))
            except ValueError as refusal:
                tally.errors.append(str(refusal))
            except (OSError, HTTPException) as error:
                tally.note_failure(service, connected, error)
                connection.close()
    return tally


def send(service: Service, studies: list[list[Path]], pause: float, stop: Event) -> Tally:
    """Send each study on an association of its own, and again what was not acknowledged."""
    tally, scanner = Tally(), AE(SENDER)
    for study in studies:
        waiting = [pydicom.dcmread(file) for file in study]
        scanner.requested_contexts = []
        scanner.add_requested_context(waiting[0].SOPClassUID, pydicom.uid.ExplicitVRLittleEndian)
        while waiting and not stop.wait(pause):
            started = time.monotonic()
            association = scanner.associate("127.0.0.1", service.dicom_port, ae_title="LIKECASE")
            with suppress(RuntimeError):  # The association has ended.
                while waiting and association.send_c_store(waiting[0]).get("Status") == 0:
                    tally.acknowledged.append(waiting.pop(0).PatientID)
            association.release()
            if waiting:
                tally.note_failure(service, started, "a study was not taken")
    return tally


def run(service: Service, seconds: float, kills: int) -> list[tuple[float, float]]:
    """Kill the server early on, and return its memory each second of its last and longest life."""
    for _ in range(kills):
        time.sleep(seconds / 4 / kills)
        service.kill_and_restart()
    memory = []
    for _ in range(max(8, round(0.75 * seconds))):
        time.sleep(1)
        memory.append(service.megabytes())
    return memory


def images_lacking(archive: Archive, patients: Counter[str]) -> int:
    """Wait while what was received is indexed, and return how much of it never is."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        held = Counter({each: len(archive.ids(where={"patient": each})) for each in patients})
        if not (lacking := (patients - held).total()) or time.monotonic() > deadline:
            return lacking
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=240)
    parser.add_argument("--kills", type=int, default=2)
    parser.add_argument("--pause", type=float, default=3, help="a user's, on average, in seconds")
    parser.add_argument("--patients", type=int, default=100, help="in the archive at first")
    parser.add_argument("--slices", type=int, default=20, help="in each study")
    parser.add_argument("--study-every", type=float, default=5, help="seconds")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, Archive(Path(folder, "archive")) as archive:
        slices = options.slices
        archive.add(
            write_collection(Path(folder, "scans"), patients=options.patients, slices=slices)
        )
        images = archive.ids()
        studies = [
            write_series(simulate_patient(n, seed=99, slices=slices), Path(folder, f"new/{n}"))
            for n in range(int(options.seconds / options.study_every) + 1)
        ]
        names = [f"user{n}" for n in range(options.users)]
        tokens = {name: archive.catalog.users.add(name, "editor") for name in names}
        service, stop = Service(archive.path), Event()
        try:
            with ThreadPoolExecutor(options.users + 1) as pool:
                sending = pool.submit(send, service, studies, options.study_every, stop)
                working = [
                    pool.submit(work, service, *user, images, options.pause, stop)
                    for user in tokens.items()
                ]
                try:
                    memory = run(service, options.seconds, options.kills)
                finally:
                    stop.set()
            sender, users = sending.result(), [each.result() for each in working]
            lost = {"images": images_lacking(archive, Counter(sender.acknowledged))}
        finally:
            service.process.terminate()
            status = service.process.wait()

        labels = [each for user in users for each in user.acknowledged]
        searches = [each for user in users for each in user.search_seconds]
        logged = sum(1 for _ in archive.catalog.log.entries(action="search"))
        lost["labels"] = sum(archive.get(n).fields.get(name, -1) < turn for n, name, turn in labels)
        lost["searches in the log"] = max(0, len(searches) - logged)
        damage = archive.check().damage

    errors = Counter(error for each in (*users, sender) for error in each.errors)
    outcomes = sum((each.outcomes for each in (*users, sender)), Counter())
    middle, high = 1000 * np.percentile(searches, [50, 95])
    own, decoders = np.array([np.median(each, axis=0) for each in np.array_split(memory, 8)]).T
    outages = ", ".join(f"{end - start:.1f} s" for start, end in service.outages) or "none"
    print(f"{options.users} users on {len(images):,} images; {len(sender.acknowledged):,} arrived")
    print(f"{outcomes['answered']:,} answers, {len(labels):,} of them to labels")
    print(f"{len(searches):,} searches: median {middle:.0f} ms, 95th percentile {high:.0f} ms")
    print(f"outages: {outages}, in which {outcomes['in an outage']:,} requests failed")
    print(f"other errors: {errors.total()}", *errors.most_common(5))
    print(f"acknowledged and lost: {', '.join(f'{n} {what}' for what, n in lost.items())}")
    print("MB in each eighth since the last start: the server", *own.astype(int))
    print("  and its decoders", *decoders.astype(int))
    print(f"exit status on SIGTERM: {status}; damage: {damage or 'none'}")
    sys.exit(bool(errors or any(lost.values()) or status or damage))


if __name__ == "__main__":
    main()
