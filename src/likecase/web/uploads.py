"""Files that were dropped on the page. Only their pixels stay, in memory, for a short while."""

import pickle
import subprocess
import sys
from collections.abc import AsyncIterable
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Literal, NamedTuple

import anyio
from cachetools import TTLCache
from starlette.exceptions import HTTPException

from likecase.io.masks import MaskFile
from likecase.records import Image
from likecase.web import limits
from likecase.web.settings import new_secret
from likecase.workers.pool import decoder_environment

UploadKind = Literal["images", "mask"]
DECODER = [sys.executable, "-P", "-m", "likecase.web.decoding"]


class Held(NamedTuple):
    kind: UploadKind
    content: Any
    size: int


class Uploads:
    def __init__(self) -> None:
        self._held: TTLCache[str, Held] = TTLCache(
            limits.MAX_DECODED_BYTES, limits.UPLOAD_SECONDS, getsizeof=lambda held: held.size
        )
        self._lock = Lock()
        self._decoders = anyio.Semaphore(2)

    async def receive(self, kind: UploadKind, chunks: AsyncIterable[bytes]) -> str:
        """Return the id under which the file's content can be asked for."""
        with TemporaryDirectory(prefix="likecase-") as folder:
            # Alone in its folder, under our own name, so that a header can point to nothing.
            path = Path(folder, kind)
            async with await anyio.open_file(path, "wb") as file:
                async for chunk in chunks:
                    await file.write(chunk)
            async with self._decoders:
                pickled = await _decode(path)
        content = await anyio.to_thread.run_sync(pickle.loads, pickled)
        if isinstance(content, str):
            raise _unusable(content)
        with self._lock:
            self._held[upload := new_secret()] = Held(kind, content, len(pickled))
        return upload

    def images(self, upload: str) -> list[Image]:
        images: list[Image] = self._content("images", upload)
        return images

    def image(self, upload: str, frame: int) -> Image:
        images = self.images(upload)
        if frame >= len(images):
            raise HTTPException(404, f"the upload has frames 0 to {len(images) - 1}, not {frame}")
        return images[frame]

    def mask(self, upload: str) -> MaskFile:
        masks: MaskFile = self._content("mask", upload)
        return masks

    def forget(self, upload: str) -> None:
        with self._lock:
            self._held.pop(upload, None)

    async def expire_regularly(self) -> None:
        """The cache drops old entries only when it is used."""
        while True:
            await anyio.sleep(60)
            with self._lock:
                self._held.expire()

    def _content(self, kind: UploadKind, upload: str) -> Any:
        with self._lock:
            if (held := self._held.get(upload)) is None or held.kind != kind:
                raise HTTPException(404, "uploads are not kept, and this is gone; send it again")
            self._held[upload] = held  # Starts its time afresh.
        return held.content


async def _decode(path: Path) -> bytes:
    try:
        with anyio.fail_after(limits.DECODING_SECONDS):
            # Libraries quote header values on standard error.
            done = await anyio.run_process(
                [*DECODER, path], stderr=subprocess.DEVNULL, env=decoder_environment()
            )
    except TimeoutError:
        raise _unusable(f"reading it passed the limit of {limits.DECODING_SECONDS} s") from None
    except subprocess.CalledProcessError:
        raise _unusable("the decoder crashed on it") from None
    return done.stdout


def _unusable(reason: str) -> HTTPException:
    return HTTPException(400, f"the file cannot be used: {reason}")
