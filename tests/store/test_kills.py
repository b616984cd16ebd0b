"""Kill a writer at random moments. LIKECASE_KILLS says how often, for each kind of work."""

import os
import subprocess
import sys
import time

import numpy as np

from likecase import Archive
from tests.store.vectors import INDEXED_FROM, SIZE, clustered, nearest, recall

KILLS = int(os.environ.get("LIKECASE_KILLS", 3))
WRITER = f"""
import itertools, sys, likecase
from likecase.store.index import building, updating
from tests.store.vectors import add
updating.INDEXED_FROM = {INDEXED_FROM}
archive = likecase.Archive(sys.argv[1])
for turn in itertools.count(int(sys.argv[2])):
    print(turn, flush=True)  # All before this turn is acknowledged.
"""
LABELLING = """
    archive.label(None, {"turn": turn}, where={"site": 3})
"""
LEARNING = """
    archive.learn("site", where={"site": (1, 2 + turn % 2), "organ": (0, 4)})
"""
REBUILDING = """
    add(archive, 250, seed=turn)
    archive.remove(f"/batch{turn - 1}")
    (archive.path / "images.index").unlink()
    archive.search(1)
"""


def kills(archive, work, request):
    """Yield the archive and the turns begun; the last was cut short. One turn sets the pace."""
    archive.close()
    random, turn, pace = np.random.default_rng(0), 2, None
    for _ in range(KILLS):
        command = [sys.executable, "-c", WRITER + work, archive.path, str(turn)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=request.config.rootpath) as run:
            printed = [run.stdout.readline()]
            if pace is None:
                start = time.monotonic()
                printed.append(run.stdout.readline())
                pace = time.monotonic() - start
            time.sleep(random.uniform(0, 1.3 * pace))
            assert run.poll() is None
            run.kill()
            last = int([*printed, *run.stdout][-1])
        with Archive(archive.path) as reopened:
            yield reopened, range(turn, last + 1)
            assert reopened.check().damage == []
        turn = last + 1


def test_a_label_edit_is_whole_or_absent_and_none_acknowledged_is_lost(large, request):
    held = None
    for archive, turns in kills(large, LABELLING, request):
        [(value, count)] = archive.info().fields["turn"].commonest.items()
        assert value in (turns[-1], turns[-2] if len(turns) > 1 else held)
        assert count == len(archive.ids(where={"turn": value})) == SIZE // 10
        assert archive.check().repaired == []
        held = value


def test_folding_erasing_and_rebuilding_lose_nothing_and_bring_nothing_back(large, request):
    for archive, turns in kills(large, REBUILDING, request):
        assert len(archive.ids("/batch0")) == SIZE
        assert len(archive.ids(f"/batch{turns[-1]}")) in (0, 250)
        assert not any(archive.ids(f"/batch{turn - 1}") for turn in turns[:-1])
        if len(turns) > 1 and not archive.ids(f"/batch{turns[-1]}"):
            assert len(archive.ids(f"/batch{turns[-2]}")) == 250
        queries = clustered(30, seed=1)[0]
        assert sorted(nearest(archive, queries[0], 10 * SIZE).ids) == archive.ids()
        assert recall(archive, queries) >= 0.98
        archive.check()
        assert not list(archive.path.glob("*.draft"))


def test_a_metric_is_whole_and_none_acknowledged_is_lost(large, request):
    held = None
    for archive, turns in kills(large, LEARNING, request):
        classes = archive.learned("site").classes
        assert classes in (2 + turns[-1] % 2, 2 + turns[-2] % 2 if len(turns) > 1 else held)
        assert len(archive.search(1, learned="site")) == 10
        held = classes
