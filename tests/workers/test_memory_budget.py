from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from likecase.workers.jobs import Job
from likecase.workers.memory_budget import MemoryBudget

JOB = Job(Path("/a.jpg"), "stamp", 500_000)


def room_after(shape):
    room = MemoryBudget()
    for _ in range(20):
        room.note(SimpleNamespace(extract=SimpleNamespace(shape=shape)))
    return room


def test_eight_decoders_work_on_small_images_at_once():
    room = room_after((512, 512))
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(room.for_job(JOB))


@pytest.mark.parametrize(("shape", "at_once"), [((5000, 4000), 2), ((12000, 12000), 1)])
def test_a_further_large_image_waits_its_turn(shape, at_once):
    room = room_after(shape)

    def work():
        with room.for_job(JOB):
            pass

    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        for _ in range(at_once):
            stack.enter_context(room.for_job(JOB))
        further = pool.submit(work)
        assert not wait([further], timeout=0.1).done
    assert further.done()
