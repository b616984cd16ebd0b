"""Encoding in batches, in processes of their own. The CPU stands in for the GPU."""

from dataclasses import replace

import pytest

from likecase.errors import EncoderError, LikecaseError
from likecase.features.image.encoder import DEFAULT, load_encoder
from likecase.features.lesion.areas import Shown, with_places
from likecase.workers.encoders import in_processes
from tests.features.backbones.models import pictures


def on_the_cpu(_):
    return load_encoder(DEFAULT)


def out_of_memory(_):
    raise RuntimeError("out of memory")


def test_each_picture_gets_its_own_encoding(empty):
    encoder = replace(load_encoder(DEFAULT), on_device=on_the_cpu)
    shown = [Shown(picture, b"", alone=n == 2) for n, picture in enumerate(pictures(5))]
    with in_processes(empty.workers, encoder, 1, "cuda") as submit:
        found = [future.result() for future in [submit(each) for each in shown]]
    assert [each[1:] for each in found] == [with_places(encoder, [each])[0][1:] for each in shown]


def test_a_gpu_that_fails_is_an_error_and_not_a_silent_move_to_the_cpu(empty):
    encoder = replace(load_encoder(DEFAULT), on_device=out_of_memory)
    with in_processes(empty.workers, encoder, 1, "cuda") as submit:
        failure = submit(Shown(pictures(1)[0], b"", alone=False)).exception()
    assert (type(failure), str(failure)) == (
        EncoderError,
        "encoding on the device cuda failed: out of memory",
    )


@pytest.mark.parametrize(
    ("device", "said"), [("cuda", "device cuda"), ("tpu", "must be cpu or cuda")]
)
def test_a_device_that_is_not_there_is_named(empty, cases, monkeypatch, device, said):
    monkeypatch.setenv("LIKECASE_DEVICE", device)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(LikecaseError, match=said):
        empty.add(next(cases.parent.rglob("*.dcm")))
    assert not len(empty)
