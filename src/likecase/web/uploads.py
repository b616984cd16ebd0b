"""Files that were dropped on the page. Only their pixels stay, in memory, for a short while."""

import pickle
from collections.abc import AsyncIterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Literal, NamedTuple

import anyio
from cachetools import TTLCache
from starlette.exceptions import HTTPException

from likecase.errors import MaskError, ReadError
from likecase.io.masks import MaskFile
from likecase.records import Image
from likecase.store.edits import current_user
from likecase.web import limits
from likecase.web.decoding import decode_upload
from likecase.web.settings import new_secret
from likecase.workers.pool import WorkerPool

UploadKind = Literal["images", "mask"]


class Upload(NamedTuple):
    kind: UploadKind
    content: Any
    size: int


class Uploads:
    """Holds decoded uploads, each for the user who sent it alone."""

    def __init__(self, workers: WorkerPool) -> None:
        self._workers = workers
        self._held: TTLCache[tuple[str, str], Upload] = TTLCache(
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
            decode = partial(self._workers.call, about=path, patience=limits.DECODING_SECONDS)
            try:
                async with self._decoders:
                    pickled = await anyio.to_thread.run_sync(decode, decode_upload, path)
            except (ReadError, MaskError) as error:
                reason = error.reason if isinstance(error, ReadError) else error
                raise HTTPException(400, f"the file cannot be used: {reason}") from None
        content = await anyio.to_thread.run_sync(pickle.loads, pickled)
        return self._hold(Upload(kind, content, len(pickled)))

    def hold_images(self, images: list[Image]) -> str:
        """Return an id for some of an upload's images."""
        return self._hold(Upload("images", images, sum(image.pixels.nbytes for image in images)))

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
            self._held.pop((current_user(), upload), None)

    async def expire_regularly(self) -> None:
        """The cache drops old entries only when it is used."""
        while True:
            await anyio.sleep(60)
            with self._lock:
                self._held.expire()

    def _hold(self, held: Upload) -> str:
        with self._lock:
            self._held[current_user(), (upload := new_secret())] = held
        return upload

    def _content(self, kind: UploadKind, upload: str) -> Any:
        key = current_user(), upload
        with self._lock:
            if (held := self._held.get(key)) is None or held.kind != kind:
                raise HTTPException(404, "uploads are not kept, and this is gone; send it again")
            self._held[key] = held  # Starts its time afresh.
        return held.content
