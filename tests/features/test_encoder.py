from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from likecase.features.image.codes import Patches
from likecase.features.image.encoder import DEFAULT, PRESETS, load_encoder
from likecase.features.image.projection import VECTOR_DIMENSIONS
from tests.features.backbones.models import pictures

SIDES = st.sampled_from([1, 2, 13, 64, 512])


def encode(*shown):
    return load_encoder(DEFAULT).encode(shown)


def cosine(first, second):
    a, b = (each.vector.astype(float) for each in encode(first, second))
    return a @ b


def test_a_vector_depends_on_no_other_image():
    shown = [*pictures(3), np.full((40, 40), 255, np.uint8)]
    with ThreadPoolExecutor(4) as pool:
        alone = [each for [each] in pool.map(encode, shown)]
    for a, b in zip(alone, encode(*shown[::-1])[::-1], strict=True):
        assert (a.vector.tobytes(), a.codes) == (b.vector.tobytes(), b.codes)


def test_colour_counts_and_grey_in_three_channels_is_grey():
    [grey] = pictures(1)
    black = np.zeros_like(grey)
    assert cosine(grey, np.dstack([grey] * 3)) > 0.99
    assert cosine(np.dstack([grey, black, black]), np.dstack([black, black, grey])) < 0.95


@settings(max_examples=15)
@given(rows=SIDES, columns=SIDES, channels=st.sampled_from([(), (3,)]), top=st.integers(1, 256))
@example(rows=1, columns=1, channels=(), top=256)
@example(rows=1, columns=1, channels=(3,), top=1)
@example(rows=512, columns=1, channels=(), top=256)
@example(rows=1, columns=512, channels=(3,), top=256)
def test_any_picture_gives_a_unit_vector_and_codes(rows, columns, channels, top):
    picture = np.random.default_rng(0).integers(top, size=(rows, columns, *channels), dtype="u1")
    [encoding] = encode(picture)
    patches = Patches.unpack(encoding.codes)
    assert np.linalg.norm(encoding.vector.astype(float)) == pytest.approx(1, abs=1e-3)
    assert patches.tokens.shape == (patches.grid.kept.sum(), 252)
    assert np.isfinite(patches.tokens).all()


def test_a_black_border_changes_little():
    picture = np.maximum(np.kron(pictures(1)[0][:32, :32], np.ones((4, 4), "u1")), 60)
    assert cosine(picture, np.pad(picture, 64)) > 0.99


def test_codes_keep_the_direction_and_length_of_tokens():
    encoder = load_encoder(DEFAULT)
    [(grid, values, _)] = encoder.backbone.tokens(pictures(1))
    tokens = (values - encoder.projection.centre) @ encoder.projection.axes
    [encoding] = encode(*pictures(1))
    patches = Patches.unpack(encoding.codes)
    assert patches.pack() == encoding.codes
    assert np.array_equal(patches.grid.kept, grid.kept)
    assert patches.grid.window == pytest.approx(grid.window)
    assert np.linalg.norm(patches.tokens - tokens) < 0.35 * np.linalg.norm(tokens)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_has_the_width_that_a_new_archive_records(preset):
    assert len(load_encoder(preset).encode(pictures(1))[0].vector) == VECTOR_DIMENSIONS
