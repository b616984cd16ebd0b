"""Files that were dropped on the page. Only their pixels stay, in memory, for a short while."""

import os
import pickle
import subprocess
import sys
from collections.abc import AsyncIterable
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

import anyio
from cachetools import TTLCache
from starlette.exceptions import HTTPException

from likecase.records import Image
from likecase.web import limits
from likecase.web.settings import new_secret

DECODER = [sys.executable, "-P", "-m", "likecase.web.decoding"]


class Uploads:
    def __init__(self) -> None:
        self._held: TTLCache[str, list[Image]] = TTLCache(
            limits.MAX_DECODED_BYTES,
            limits.UPLOAD_SECONDS,
            getsizeof=lambda images: sum(image.pixels.nbytes for image in images),
        )
        self._lock = Lock()
        self._decoders = anyio.Semaphore(2)

    async def receive(self, content: AsyncIterable[bytes]) -> str:
        """Return the id under which the file's images can be asked for."""
        with TemporaryDirectory(prefix="likecase-") as folder:
            # Alone in its folder, under our own name, so that a header can point to nothing.
            path = Path(folder, "upload")
            async with await anyio.open_file(path, "wb") as file:
                async for chunk in content:
                    await file.write(chunk)
            async with self._decoders:
                images = await _decode(path)
        if isinstance(images, str):
            raise HTTPException(400, f"the file cannot be used: {images}")
        with self._lock:
            self._held[upload := new_secret()] = images
        return upload

    def images(self, upload: str) -> list[Image]:
        with self._lock:
            if (images := self._held.get(upload)) is None:
                raise HTTPException(
                    404, "uploads are not kept, and this one is gone; send it again"
                )
            self._held[upload] = images  # Starts its time afresh.
        return images

    def image(self, upload: str, frame: int) -> Image:
        images = self.images(upload)
        if frame >= len(images):
            raise HTTPException(404, f"the upload has frames 0 to {len(images) - 1}, not {frame}")
        return images[frame]

    def forget(self, upload: str) -> None:
        with self._lock:
            self._held.pop(upload, None)

    async def expire_regularly(self) -> None:
        """The cache drops old entries only when it is used."""
        while True:
            await anyio.sleep(60)
            with self._lock:
                self._held.expire()


async def _decode(path: Path) -> list[Image] | str:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        with anyio.fail_after(limits.DECODING_SECONDS):
            # Libraries quote header values on standard error.
            done = await anyio.run_process(
                [*DECODER, path], stderr=subprocess.DEVNULL, env=environment
            )
    except TimeoutError:
        return f"reading it took longer than the limit of {limits.DECODING_SECONDS} s"
    except subprocess.CalledProcessError:
        return "the decoder crashed on it"
    images: list[Image] | str = await anyio.to_thread.run_sync(pickle.loads, done.stdout)
    return images
