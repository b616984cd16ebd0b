"""Servers for the tests to add from."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import psutil
import requests

from likecase.io.remote.dicomweb import AS_STORED, JSON
from tests.io.files import dicom_bytes

ORTHANC = Path("/usr/sbin/Orthanc")
PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
USER, PASSWORD = "reader", "open-sesame-42"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def on_loopback(folder):
    """Return an environment in which a server listens on loopback alone."""
    library, source = folder / "loopback.so", Path(__file__).with_name("loopback.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library), "TCP_NODELAY": "1"}


def certificate_in(folder, name):
    """Make a self-signed certificate for loopback, and return it with its key."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    options = "-x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1 -subj"
    command = ["openssl", "req", *options.split(), f"/CN={name}", "-keyout", key]
    subprocess.run([*command, "-out", certificate], check=True, capture_output=True)
    return certificate, key


class Orthanc:
    """Debian's Orthanc 1.10 has no setting for the address that it listens on: see loopback.c."""

    def __init__(self, folder, **settings):
        port, self.dicom_port, self.receiver_port = free_port(), free_port(), free_port()
        self.dicom_url = f"dicom://ORTHANC@127.0.0.1:{self.dicom_port}"
        self.root = f"http://127.0.0.1:{port}"
        self.url = f"{self.root}/dicom-web"
        self._configuration = folder / "orthanc.json"
        usual = {
            "HttpPort": port,
            "RemoteAccessAllowed": False,
            "DicomPort": self.dicom_port,
            "DicomModalities": {"likecase": ["LIKECASE", "127.0.0.1", self.receiver_port]},
            "OverwriteInstances": True,
            "AuthenticationEnabled": True,
            "RegisteredUsers": {USER: PASSWORD},
            "StorageDirectory": str(folder / "storage"),
            "IndexDirectory": str(folder / "storage"),
            "SyncStorageArea": False,
            "HttpThreadsCount": 8,
            "Plugins": [str(PLUGIN)],
        }
        self._configuration.write_text(json.dumps(usual | settings))
        self._process = None
        self._environment = on_loopback(folder)

    def start(self):
        if self._process is not None:
            return
        self._process = psutil.Popen(
            [ORTHANC, self._configuration],
            stderr=subprocess.DEVNULL,
            env=self._environment,
        )
        while self._process.poll() is None:
            with suppress(requests.ConnectionError):
                self.call("GET", "system")
                assert {each.laddr.ip for each in self._process.net_connections()} == {"127.0.0.1"}
                return
            time.sleep(0.05)
        raise RuntimeError("Orthanc did not start")

    def kill(self):
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()

    def processor_seconds(self):
        return sum(self._process.cpu_times()[:2])

    def call(self, method, route, **options):
        answer = requests.request(method, f"{self.root}/{route}", auth=(USER, PASSWORD), **options)
        answer.raise_for_status()
        return answer.json()

    def store(self, *objects):
        for each in objects:
            self.call(
                "POST", "instances", data=each if isinstance(each, bytes) else dicom_bytes(each)
            )

    def delete(self, uid):
        """Delete a study, a series or an instance."""
        [found] = self.call("POST", "tools/lookup", data=uid)
        self.call("DELETE", found["Path"].lstrip("/"))

    @contextmanager
    def hanging(self):
        self._process.suspend()
        try:
            yield
        finally:
            self._process.resume()

    @contextmanager
    def through(self, change=lambda path, answer: answer):
        """Serve this PACS at another address, with `change` in between; yield as `answering`."""

        def answer(path):
            accept = {"Accept": JSON if "?" in path or "metadata" in path else AS_STORED}
            got = requests.get(self.root + path, auth=(USER, PASSWORD), headers=accept)
            kind = {"Content-Type": got.headers.get("Content-Type", "")}
            return change(path, (got.status_code, kind, got.content))

        with answering(answer) as served:
            yield served

    def clear(self):
        for patient in self.call("GET", "patients"):
            self.call("DELETE", f"patients/{patient}")


@contextmanager
def answering(answer, *, tls=None):
    """Serve `answer(path) -> (status, headers, body)`; yield the URL and the requests made."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers.get("Authorization")))
            status, headers, body = answer(self.path)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/dicom-web", asked
        finally:
            server.shutdown()
