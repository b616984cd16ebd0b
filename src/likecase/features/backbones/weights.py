"""Find the default encoder's weights, and download them once if need be."""

import hashlib
import os
from pathlib import Path

from likecase.arrays import Floats
from likecase.errors import EncoderError

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"


def read_weights() -> dict[str, Floats]:
    """Return the verified weights, from the folder in LIKECASE_WEIGHTS or from the hub's cache."""
    from safetensors.numpy import load

    folder = os.environ.get("LIKECASE_WEIGHTS")
    path = Path(folder, FILE_NAME) if folder else _download()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise EncoderError(f"cannot read the weights at {path}: {error.strerror}") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise EncoderError(f"{path} is damaged, or is not {REPOSITORY} at revision {REVISION}")
    return load(content)


def _download() -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    try:
        # With a commit as the revision, a cached file is returned without any request.
        return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:  # Its HTTP library's errors have no common base with its own.
        raise EncoderError(
            f"cannot download the encoder's weights ({type(error).__name__}). On a machine with "
            f"no network, copy https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME} "
            "into a folder, and name that folder in LIKECASE_WEIGHTS"
        ) from error
