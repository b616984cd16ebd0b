from collections import defaultdict, deque
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut
from likecase.workers.ray.ledger import Ledger

WORKERS = st.sampled_from("ab")


def jobs_of(*sizes):
    return [Job(Path(f"/{number}"), "stamp", size) for number, size in enumerate(sizes)]


def seen(member, page, frames=4):
    return DecodedImage(member, page, page, frames, None, None)


def messages():
    damaged = LeftOut("failed", "x", "damaged")
    return [seen("x", 0), seen("x", 1), damaged, seen("y", 0), seen("y", 1), Finished()]


def summary(message):
    return (message.member, message.page) if isinstance(message, DecodedImage) else message


def run(jobs, *, turns=(), deadly=None):
    """Two workers take turns, and die where `turns` says so, or on meeting the `deadly` job."""
    ledger, passed, queues = Ledger(iter(jobs), len(jobs)), defaultdict(list), defaultdict(deque)
    turns = deque(turns)
    while not ledger.finished:
        turns = turns or deque([("a", False), ("b", False)])
        worker, dies = turns.popleft()
        queue = queues[worker]
        for number, _ in ledger.hand_out(worker, cores=1, share=0.5):
            queue.extend((number, message) for message in messages())
        if dies or any(number == deadly for number, _ in queue):
            queue.clear()
            for job, message in ledger.lose(worker):
                passed[job].append(message)
        elif queue:
            number, message = queue.popleft()
            if job := ledger.receive(worker, number, message):
                passed[job].append(summary(message))
    return [passed[job] for job in jobs]


@given(
    sizes=st.lists(st.sampled_from([10, 40_000_000, 10**9]), min_size=1, max_size=6),
    before=st.lists(WORKERS, max_size=20),
    between=st.lists(WORKERS, max_size=20),
    victims=st.tuples(WORKERS, WORKERS),
)
def test_each_message_is_passed_once_and_in_order_whenever_workers_die(
    sizes, before, between, victims
):
    turns = [(worker, False) for worker in before] + [(victims[0], True)]
    turns += [(worker, False) for worker in between] + [(victims[1], True)]
    assert run(jobs_of(*sizes), turns=turns) == [list(map(summary, messages()))] * len(sizes)


def test_a_job_that_kills_its_workers_is_given_up_alone():
    passed = run(jobs_of(*[10] * 8), deadly=3)
    assert passed.pop(3) == [LeftOut("unavailable", "", "3 workers died reading it"), Finished()]
    assert passed == [list(map(summary, messages()))] * 7


def test_a_member_that_was_left_out_stays_out_when_a_second_attempt_reads_it():
    ledger = Ledger(iter(jobs_of(10)), 1)
    ledger.hand_out("a", cores=1, share=1)
    assert ledger.receive("a", 0, LeftOut("unavailable", "x", "timed out"))
    assert not list(ledger.lose("a"))
    ledger.hand_out("b", cores=1, share=1)
    assert ledger.receive("b", 0, seen("x", 0)) is None


def test_small_files_go_in_batches_and_no_more_are_taken_than_workers_can_hold():
    jobs = iter(jobs_of(*[10] * 1000))
    ledger = Ledger(jobs, 1000)
    assert len(ledger.hand_out("a", cores=2, share=1)) == 200
    assert ledger.hand_out("a", cores=2, share=1) == []
    assert len(list(jobs)) == 1000 - 200


def test_the_next_volume_is_handed_out_shortly_before_the_last_one_ends():
    ledger = Ledger(iter(jobs_of(10**9, 10**9)), 2)
    counts = [len(ledger.hand_out("a", cores=1, share=1))]
    for page in range(100):
        ledger.receive("a", 0, seen("", page, frames=100))
        counts.append(len(ledger.hand_out("a", cores=1, share=1)))
    assert [page for page, count in enumerate(counts) if count] == [0, 94]


def test_the_last_jobs_are_shared_by_the_size_of_the_workers():
    ledger = Ledger(iter(jobs_of(*[10] * 12)), 12)
    assert len(ledger.hand_out("a", cores=1, share=0.25)) == 3
    assert len(ledger.hand_out("b", cores=3, share=0.75)) == 9
