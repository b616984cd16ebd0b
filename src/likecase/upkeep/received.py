"""Keep the archive's received objects in step with its catalog: move them, and erase them."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from likecase.io.inbox import DRAFT, Inbox, read_received_header
from likecase.store.catalog import Catalog

ABANDONED_SECONDS = 600
"""A draft of this age was left by a program that was killed."""


def relocate_inbox(catalog: Catalog) -> None:
    """Point received images at this folder, if the archive has been moved, copied or restored."""
    inbox, sources = Inbox(catalog.folder), catalog.sources
    if catalog.read_only or not inbox.folder.exists() or sources.inbox == inbox.folder:
        return
    with catalog.write():
        if (old := sources.inbox) and old != inbox.folder:
            places = {
                source: inbox.folder / Path(path).relative_to(old)
                for source, (path, _) in sources.states(sources.under(old)).items()
            }
            sources.move({n: new for n, new in places.items() if sources.id_of(new) is None})
            known = catalog.annotation_files.all().values()
            inside = [path for path in map(Path, known) if path.is_relative_to(old)]
            catalog.annotation_files.move({p: inbox.folder / p.relative_to(old) for p in inside})
        sources.set_inbox(inbox.folder)


def erase_received(catalog: Catalog, emptied: Collection[Path] = ()) -> None:
    """Delete the received files that no image leads to, if they must go.

    Those are erased patients' files, the reports and outlines in the folders of studies whose
    images were all removed, and drafts that were abandoned.
    """
    inbox, anyone = Inbox(catalog.folder), catalog.exclusions.any()
    for path in () if catalog.read_only else inbox.files(drafts=True):
        with suppress(FileNotFoundError):
            if path.suffix == DRAFT and path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                inbox.delete(path)
        if not (anyone or path.parent in emptied) or catalog.sources.has_images(path):
            continue
        if (seen := read_received_header(path)) and (
            catalog.exclusions.of_patient([seen.patient])
            or (path.parent in emptied and not seen.is_image)
        ):
            inbox.delete(path)
