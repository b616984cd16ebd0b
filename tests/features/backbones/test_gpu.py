"""The move to a GPU, with functions on the CPU standing in for one."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from likecase.features.backbones.gpu import TRIAL, Accelerated

ON_GPU = 1.001


def on_cpu(number):
    return [np.full(3, number, float)]


def on_gpu(numbers):
    return [on_cpu(number * ON_GPU) for number in numbers]


def after_its_trial(start_gpu):
    network = Accelerated(on_cpu, start_gpu, tolerance=0.01)
    assert [network(number)[0][0] for number in range(TRIAL)] == list(range(TRIAL))
    return network


def fail(*_):
    raise RuntimeError("out of memory")


def test_a_few_queries_start_no_gpu():
    started = []
    network = Accelerated(on_cpu, lambda: started.append(True), tolerance=0.01)
    for number in range(TRIAL - 1):
        network(number)
    assert not started


def test_calls_that_arrive_while_the_gpu_is_busy_form_one_batch():
    batches, free, busy = [], Event(), Event()

    def slow(numbers):
        batches.append(sorted(numbers))
        if 100 in numbers:
            busy.set()
            free.wait(60)
        return on_gpu(numbers)

    network = after_its_trial(lambda: slow)
    with ThreadPoolExecutor(6) as pool:
        answers = [pool.submit(network, 100)]
        busy.wait(60)
        answers += [pool.submit(network, number) for number in range(101, 106)]
        while len(network._waiting) < 5:
            free.wait(0.01)
        free.set()
    assert batches[1:] == [[100], [101, 102, 103, 104, 105]]
    assert [each.result()[0][0] for each in answers] == [n * ON_GPU for n in range(100, 106)]


@pytest.mark.parametrize(
    ("start_gpu", "said"),
    [
        (lambda: None, None),
        (fail, "out of memory"),
        (lambda: lambda numbers: on_gpu(np.multiply(numbers, 1.5)), "50% off"),
        (lambda: lambda numbers: on_gpu([*numbers[:-1], np.nan]), "nan% off"),
        (lambda: lambda numbers: fail() if 50 in numbers else on_gpu(numbers), "out of memory"),
    ],
)
def test_a_gpu_that_is_absent_wrong_or_failing_leaves_the_work_to_the_cpu(start_gpu, said, caplog):
    network = after_its_trial(start_gpu)
    assert [network(number)[0][0] for number in (50, 51)] == [50, 51]
    assert [said in message for message in caplog.messages] == ([True] if said else [])


def test_a_picture_that_overflows_half_precision_is_redone_on_the_cpu():
    network = after_its_trial(lambda: lambda ns: on_gpu([np.inf if n > 99 else n for n in ns]))
    assert [network(number)[0][0] for number in (100, 10)] == [100, 10 * ON_GPU]
