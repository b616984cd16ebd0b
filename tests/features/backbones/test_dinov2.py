import os
import subprocess
import sys

import numpy as np
import pytest

from likecase.arrays import unit
from likecase.errors import EncoderError
from likecase.features.backbones import weights
from likecase.features.backbones.dinov2 import DEVIATION, MEAN, Dinov2, as_a_batch
from likecase.features.image.encoder import DEFAULT, load_encoder
from tests.features.backbones.models import pictures, relative_error

ONE_BLOCK = {"taps": (1,), "patches": 16}
OFFLINE = """
import sys

def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("opened a connection")
        raise OSError

sys.addaudithook(refuse)
import numpy as np
from likecase.features.image.encoder import load_encoder

print(len(load_encoder("default").encode([np.eye(30, dtype="u1") * 200])[0].vector))
print("torch" in sys.modules)
"""


@pytest.fixture(scope="module")
def exact():
    return Dinov2(taps=(4, 6), patches=144, quantised=False)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LIKECASE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    source = os.environ.get("LIKECASE_WEIGHTS")
    (tmp_path / weights.FILE_NAME).symlink_to(
        os.path.join(source, weights.FILE_NAME) if source else weights._download()
    )
    return tmp_path


def vectors(tokens):
    projection = load_encoder(DEFAULT).projection
    return unit(np.array([projection.encode(t.grid, t.values).vector for t in tokens], "f4"))


@pytest.mark.parametrize("channels", [1, 3])
def test_the_graph_gives_the_hidden_states_of_transformers(exact, channels):
    torch = pytest.importorskip("torch", reason="needs the extra torch")
    transformers = pytest.importorskip("transformers", reason="needs the extra torch")
    model = transformers.AutoModel.from_pretrained(weights.REPOSITORY, revision=weights.REVISION)
    picture = np.random.default_rng(0).integers(40, 256, (126, 224, channels), np.uint8)
    levels = ((picture / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)
    with torch.inference_mode():
        states = model(torch.from_numpy(levels), output_hidden_states=True).hidden_states
    taps = [torch.nn.functional.layer_norm(states[block][0, 1:], [384]) for block in (4, 6)]
    [tokens] = exact.tokens([picture.squeeze()])
    assert tokens.grid.kept.shape == (9, 16)
    assert relative_error(tokens.values, np.hstack(taps)) < 1e-3


def test_int8_agrees_with_exact_arithmetic(exact):
    shown = pictures(12)
    quick, expected = load_encoder(DEFAULT).backbone.tokens(shown), exact.tokens(shown)
    errors = [relative_error(a.values, b.values) for a, b in zip(quick, expected, strict=True)]
    assert max(errors) < 0.2
    assert (vectors(quick) * vectors(expected)).sum(axis=1).min() > 0.97


def test_the_blocks_for_a_gpu_agree_on_a_padded_batch(exact):
    """The CPU stands in where there is no GPU."""
    torch = pytest.importorskip("torch", reason="needs the extra torch")
    from likecase.features.backbones.dinov2_torch import Blocks

    shown = [*pictures(6), np.dstack([pictures(1)[0]] * 3) // np.uint8([1, 2, 3])]
    expected = exact.tokens(shown)
    assert len({len(each.values) for each in expected}) > 2
    blocks = Blocks(weights.read_weights(), (4, 6), "cuda" if torch.cuda.is_available() else "cpu")
    batch = as_a_batch(blocks, [exact._feed(picture)[1] for picture in shown])
    assert max(relative_error(a, b.values) for a, b in zip(batch, expected, strict=True)) < 0.01


@pytest.mark.parametrize("source", ["folder", "hub's cache"])
def test_weights_at_hand_need_no_connection_and_no_torch(source, folder, cache):
    named = {"LIKECASE_WEIGHTS": str(folder), "HF_HUB_CACHE": str(folder / "empty")}
    environment = os.environ | (named if source == "folder" else {})
    printed = subprocess.check_output([sys.executable, "-c", OFFLINE], env=environment, text=True)
    assert printed.split() == ["384", "False"]


@pytest.mark.parametrize(("content", "said"), [(b"half", "damaged"), (None, "cannot read")])
def test_wrong_weights_are_refused(content, said, tmp_path, cache, monkeypatch):
    monkeypatch.setenv("LIKECASE_WEIGHTS", str(tmp_path))
    if content:
        (tmp_path / weights.FILE_NAME).write_bytes(content)
    with pytest.raises(EncoderError, match=said):
        Dinov2(**ONE_BLOCK)


def test_a_damaged_cache_is_rebuilt(cache):
    [expected] = Dinov2(**ONE_BLOCK).tokens(pictures(1))
    [path] = cache.iterdir()
    sound = path.read_bytes()
    for damaged in (b"", sound[:100_000], sound[:50_000] + bytes(64) + sound[50_064:]):
        path.write_bytes(damaged)
        assert np.array_equal(Dinov2(**ONE_BLOCK).tokens(pictures(1))[0].values, expected.values)
        assert path.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.write_text("a file where the folder should be")
    assert Dinov2(**ONE_BLOCK).tokens(pictures(1))[0].values.shape[1] == 384
