import io
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile

import httpx
import psutil
import pytest

from likecase.evaluation.simulation import simulate_patient
from tests.ingest.contents import all_bytes
from tests.io.files import ct_slice, dicom_bytes, save

SECRETS = b"surname", b"given", b"19610423", b"1961-04-23"


def test_serving_contacts_nobody_and_repeats_no_name_or_birth_date(tmp_path):
    if not shutil.which("strace") and not os.environ.get("CI"):
        pytest.skip("strace is not installed")
    pixels = (simulate_patient(4, slices=2, size=96).pixels + 1024).astype("u2")
    stored, dropped = (dicom_bytes(ct_slice(0, page, Manufacturer="Acme")) for page in pixels)
    assert all(secret in stored.lower() for secret in SECRETS[:3])
    save(tmp_path / "scans/1.dcm", stored)
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,execve",
        "-o",
        tmp_path / "calls",
    ]
    serve = [sys.executable, "-m", "likecase", "serve", tmp_path / "scans", "--no-browser"]
    command = [*trace, *serve, "--port", "0", "--archive", tmp_path / "archive"]
    settings = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with psutil.Popen(command, env=settings, **pipes) as tracer:
        try:
            address, token = re.search(
                r"(http\S+)/\?token=(\S+)", tracer.stdout.readline().decode()
            ).groups()
            bearer = {"authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=f"{address}/api", headers=bearer, timeout=120, trust_env=False
            ) as api:
                while not api.get("archive").json()["images"]:
                    time.sleep(0.2)
                upload = api.post("uploads", content=dropped).json()["upload"]
                replies = [
                    api.post("search", json={"upload": upload}),
                    api.post("preview", json={"upload": upload}),
                    api.post("search/export?identify=true", json={"image": 1}),
                    api.get("images/1"),
                    export := api.get("export"),
                ]
                refusal = api.post("uploads", content=dropped[:-100])
        finally:
            for server in tracer.children():
                server.terminate()
        log = tracer.stdout.read()
    assert [reply.status_code for reply in [*replies, refusal]] == [200] * 5 + [400]
    with zipfile.ZipFile(io.BytesIO(export.content)) as files:
        exported = b"".join(map(files.read, files.namelist()))
    said = b"".join(reply.content for reply in [*replies, refusal])
    for written in (said, exported, all_bytes(tmp_path / "archive")):
        assert b"Acme" in written
        assert [secret for secret in SECRETS if secret in (written + log).lower()] == []
    calls = (tmp_path / "calls").read_text()
    assert "likecase.workers.process" in calls
    assert "AF_INET" not in calls
