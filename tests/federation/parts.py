"""Archives cut into members, servers for them, and comparing their hits."""

from contextlib import contextmanager
from threading import Thread

import numpy as np

from likecase import Archive
from likecase.web.server import Server
from likecase.web.settings import Settings


@contextmanager
def served(archive):
    """Yield the link of a real server on loopback."""
    server = Server(archive, Settings(read_only=True), port=0)
    thread = Thread(target=server.run)
    thread.start()
    try:
        yield server.link
    finally:
        server.stop()
        thread.join()


def part_of(whole, folder, kept):
    """Return a copy of an archive that has only some of its images, under the same ids."""
    part = Archive(whole.backup(folder))
    part.remove(set(whole.ids()) - set(kept))
    return part


def assert_same(found, expected, *, tolerance=1e-5):
    """Hits at equal distances may come in any order, and the last of them may be any."""
    assert not found.unanswered, found.unanswered
    distances = ([hit.distance for hit in hits] for hits in (found, expected))
    np.testing.assert_allclose(*distances, rtol=0, atol=tolerance)
    for at, hit in enumerate(found):
        equal = [each for each in expected if abs(each.distance - hit.distance) <= 2 * tolerance]
        if len(equal) == 1 and at + 1 < len(found):
            assert shown(hit) == shown(equal[0]), (hit, equal[0])


def shown(hit):
    region = hit.region and (hit.region.label, hit.region.crop.tobytes())
    said = hit.details.get("snippet"), hit.details.get("summary")
    return str(hit.path), hit.frame, hit.fields, hit.exact, hit.box, region, hit.thumbnail, said
