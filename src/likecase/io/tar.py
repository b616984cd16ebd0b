"""Tar files, compressed or not, behind the part of `ZipFile`'s interface that readers use."""

import bz2
import gzip
import lzma
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipInfo

from likecase.io.limits import MAX_ZIP_MEMBERS, check_zip
from likecase.io.mapping import CHUNK

DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}


class TarMembers:
    """The regular files of a tar. Links and devices are passed over, and nothing is extracted."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self._members: dict[str, tarfile.TarInfo] = {}
        self.NameToInfo: dict[str, ZipInfo] = {}
        for count, member in enumerate(tar):
            if count > MAX_ZIP_MEMBERS:
                check_zip(size=0, members=count, expanded=0)
            if member.isfile():
                name = member.name.encode(errors="replace").decode().removeprefix("./")
                self._members[name], self.NameToInfo[name] = member, ZipInfo(name)
                self.NameToInfo[name].file_size = member.size

    def infolist(self) -> list[ZipInfo]:
        return list(self.NameToInfo.values())

    def getinfo(self, name: str) -> ZipInfo:
        return self.NameToInfo[name]

    def open(self, name: str) -> IO[bytes]:
        stream = self._tar.extractfile(self._members[name])
        assert stream is not None
        return stream


@contextmanager
def open_tar(stream: IO[bytes], *, size: int) -> Iterator[TarMembers]:
    """Open a tar of `size` bytes. A compressed one cannot be read out of order, so is expanded."""
    head = stream.read(tarfile.BLOCKSIZE)
    stream.seek(0)
    with TemporaryFile() as expanded:
        if not head.startswith(b"ustar", 257):
            with DECOMPRESSORS[head[:2]](stream) as content:
                while chunk := content.read(CHUNK):
                    expanded.write(chunk)
                    check_zip(size=size, members=0, expanded=expanded.tell())
            (stream := expanded).seek(0)
        with tarfile.open(fileobj=stream, mode="r:") as tar:
            members = TarMembers(tar)
            # tarfile takes a file that stops between two members for a whole one.
            stream.seek(tar.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise ValueError("the tar file is cut short or damaged")
            yield members
