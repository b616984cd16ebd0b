"""The manual's own service and proxy, run for real."""

import os
import re
import shlex
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

MANUAL = (Path(__file__).resolve().parents[2] / "docs/reference/server.md").read_text()
PROGRAM = """if True:
    import logging, sys, threading, likecase, likecase.cli
    from opentelemetry import trace

    class Provider(trace.TracerProvider):
        def get_tracer(self, *_, **__):
            print("traced", file=sys.stderr)
            return trace.NoOpTracer()

    def failing(archive, across, **_):
        logging.getLogger("library").warning(f"cannot find {across}")
        raise KeyError(across)

    def slow(*_, **__):
        print("working", flush=True)
        sys.stdin.readline()
        return []

    trace.set_tracer_provider(Provider())
    likecase.Archive.leakage, likecase.Archive.duplicates = failing, slow
    likecase.cli.main()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(is_done):
    while True:
        with suppress(httpx.TransportError):
            if is_done():
                return
        time.sleep(0.05)


@contextmanager
def nginx(folder, port, upstream):
    """Run the manual's configuration on loopback, and yield a TLS context that trusts it."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program and not os.environ.get("CI"):
        pytest.skip("nginx is not installed")
    options = "-x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = "-keyout", folder / "key.pem", "-out", folder / "certificate.pem"
    subprocess.run(["openssl", "req", *options.split(), *files], check=True, capture_output=True)
    (folder / "passwords").write_text("editor:{PLAIN}right\nvisitor:{PLAIN}right\n")
    site = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
    site = re.sub(r"/etc/nginx/likecase|/var/log/nginx", str(folder), site)
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("8642", str(upstream))
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ {scratch} {site} }}")
    command = [program, "-c", folder / "nginx.conf", "-e", "stderr"]
    subprocess.run([*command, "-t"], check=True)
    with subprocess.Popen(command) as process:
        try:
            yield ssl.create_default_context(cafile=folder / "certificate.pem")
        finally:
            process.terminate()


def test_the_manuals_service_behind_its_proxy(archive, tmp_path):
    patient, port, upstream = archive.get(1).fields["patient"], free_port(), free_port()
    archive.catalog.users.add("editor", "editor")
    token = archive.catalog.users.add("prometheus", "reader")
    started = re.search(r"ExecStart=\S+ serve \S+ (.*?)\nRestart", MANUAL, re.DOTALL)[1]
    options = started.replace("\\\n", "").replace("8642", str(upstream))
    options = shlex.split(options.replace("scans.example.org", f"127.0.0.1:{port}"))
    command = [sys.executable, "-c", PROGRAM, "serve", *options, "-a", archive.path]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    address = f"https://127.0.0.1:{port}"
    with (
        nginx(tmp_path, port, upstream) as trust,
        httpx.Client(base_url=address, verify=trust, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(1) as meanwhile,
        subprocess.Popen(command, text=True, **pipes) as server,
    ):
        try:
            assert server.stdout.readline() == f"{address}/\n"
            wait_until(lambda: client.get("/health").status_code == 200)
            assert client.get("/health").json() == {"status": "ok"}
            claimed = {"x-remote-user": "editor"}
            for path, auth, status in [
                ("/api/archive", None, 401),
                ("/api/archive", ("visitor", "right"), 403),
                ("/metrics", ("editor", "wrong"), 401),
            ]:
                assert client.get(path, auth=auth, headers=claimed).status_code == status

            client.auth, client.headers["origin"] = ("editor", "right"), address
            client.headers["x-forwarded-for"] = "192.0.2.1"
            scan = archive.get(1).path.read_bytes()
            upload = client.post("/api/uploads", content=scan).json()["upload"]
            assert client.post("/api/search", json={"upload": upload}).json()["hits"][0]["id"] == 1
            [entry] = archive.catalog.log.entries(action="search")
            assert (entry.user, entry.address) == ("editor", "127.0.0.1")
            assert client.get("/api/leakage", params={"across": patient}).status_code == 500

            bearer = {"authorization": f"Bearer {token}"}
            scraped = client.get("/metrics", auth=None, headers=bearer)
            samples = {
                (sample.name, *sample.labels.values()): sample.value
                for family in text_string_to_metric_families(scraped.text)
                for sample in family.samples
            }
            assert samples["likecase_requests_total", "leakage", "500"] == 1
            assert samples["likecase_request_seconds_count", "search"] == 1
            assert samples[("likecase_images",)] == len(archive)
            assert samples[("likecase_failed_rounds_total",)] == 0

            open_request = meanwhile.submit(client.get, "/api/duplicates")
            assert server.stdout.readline() == "working\n"
            server.send_signal(signal.SIGTERM)
            wait_until(lambda: client.get("/health", params={"a": patient}).status_code == 502)
            errors = server.communicate("go on\n", timeout=60)[1]
        finally:
            server.kill()
    assert (open_request.result().status_code, server.returncode) == (200, 0)
    assert re.search(r"warning from library.*in failing\n.*KeyError", errors, re.DOTALL)
    written = errors + scraped.text + "".join(map(Path.read_text, tmp_path.glob("*.log")))
    assert [word for word in (patient, token, upload, "traced") if word in written] == []


def test_the_version_is_printed(cli):
    assert cli("--version").out == f"likecase {version('likecase')}\n"
