import os
import uuid

import pytest


@pytest.fixture(scope="session")
def orthanc(tmp_path_factory):
    pytest.importorskip("requests")
    from tests.ingest.servers import ORTHANC, PLUGIN, Orthanc

    if not (ORTHANC.exists() and PLUGIN.exists()) and not os.environ.get("CI"):
        pytest.skip("Debian's orthanc and orthanc-dicomweb are not installed")
    server = Orthanc(tmp_path_factory.mktemp("orthanc"))
    yield server
    server.kill()


@pytest.fixture
def pacs(orthanc, monkeypatch):
    """A real, empty PACS, with its credentials in the environment."""
    from tests.ingest.servers import PASSWORD, USER

    orthanc.start()
    orthanc.clear()
    monkeypatch.setenv("LIKECASE_PACS_URL", orthanc.url)
    monkeypatch.setenv("LIKECASE_PACS_USER", USER)
    monkeypatch.setenv("LIKECASE_PACS_PASSWORD", PASSWORD)
    monkeypatch.setenv("LIKECASE_RETRY_SECONDS", "0.3")
    return orthanc


@pytest.fixture(scope="session")
def s3_endpoint():
    pytest.importorskip("s3fs")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """An empty bucket on loopback: its `.url`, and `.put(key, content)`."""
    from types import SimpleNamespace

    import boto3

    for name, value in {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "LIKECASE_RETRY_SECONDS": "0",
    }.items():
        monkeypatch.setenv(name, value)
    client, name = boto3.client("s3", endpoint_url=s3_endpoint), uuid.uuid4().hex
    client.create_bucket(Bucket=name)
    return SimpleNamespace(
        url=f"s3://{name}",
        put=lambda key, content: client.put_object(Bucket=name, Key=key, Body=content),
        delete=lambda key: client.delete_object(Bucket=name, Key=key),
    )
