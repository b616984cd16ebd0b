"""Zero the unused middle of every page of a catalog. Run it as a script, with no other import.

`secure_delete` zeroes a deleted row, but not the copies that stay between a page's cell pointers
and its cells from when pages were split or merged. VACUUM clears those too, but rewrites the whole
file and needs room for two more of it. SQLite never reads that space, so it can be zeroed in place
under the write lock, and stopping at any moment does no harm. The layout is that of
https://www.sqlite.org/fileformat2.html#b_tree_pages.

It needs a process of its own, since closing a file drops all of a process's POSIX locks on it.
"""

import mmap
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from struct import Struct

BUSY = 3
"""The exit status if other programs never let go."""
INTERIOR, LEAF = (2, 5), (10, 13)
PAGE_HEADER, PAGE_NUMBER, POINTER = Struct(">BxxHH"), Struct(">I"), Struct(">H")
FILE_HEADER_BYTES = 100


def gaps(content: mmap.mmap, page_size: int, roots: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of the unused space of each page in some b-trees."""
    waiting, pages = list(roots), len(content) // page_size
    while waiting:
        page = waiting.pop()
        start = (page - 1) * page_size
        header = start + (FILE_HEADER_BYTES if page == 1 else 0)
        kind, cells, first_cell = PAGE_HEADER.unpack_from(content, header)
        if (pages := pages - 1) < 0 or not (kind in LEAF or kind in INTERIOR):
            raise ValueError(f"page {page} is damaged")
        pointers = header + (8 if kind in LEAF else 12)
        if kind in INTERIOR:
            waiting += PAGE_NUMBER.unpack_from(content, header + 8)
            for (cell,) in POINTER.iter_unpack(content[pointers : pointers + 2 * cells]):
                waiting += PAGE_NUMBER.unpack_from(content, start + cell)
        yield pointers + 2 * cells, start + min(first_cell or page_size, page_size)


def scrub(path: str, patience: float) -> int:
    """Return the exit status."""
    deadline = time.monotonic() + patience
    with (
        open(path, "r+b") as file,
        closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as catalog,
    ):
        # The file alone must be the whole catalog, so the log is emptied and then kept so.
        while True:
            catalog.execute("BEGIN IMMEDIATE")
            if not os.path.getsize(f"{path}-wal"):
                break
            catalog.execute("ROLLBACK")
            if time.monotonic() > deadline:
                return BUSY
            catalog.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page_size,)] = catalog.execute("PRAGMA page_size")
        roots = [root for (root,) in catalog.execute("SELECT rootpage FROM sqlite_schema") if root]
        zeros = bytes(page_size)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for start, end in gaps(content, page_size, [1, *roots]):
                if not zeros.startswith(content[start:end]):
                    file.seek(start)
                    file.write(zeros[: end - start])
            file.flush()
            os.fsync(file.fileno())
            # A commit makes every other connection drop the pages that it has cached.
            catalog.execute("REPLACE INTO settings VALUES ('scrubbed', random())")
            catalog.execute("COMMIT")
    return 0


if __name__ == "__main__":
    sys.exit(scrub(sys.argv[1], float(sys.argv[2])))
