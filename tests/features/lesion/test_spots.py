import numpy as np
import pytest

from likecase.features.lesion.blobs import detect_blobs
from likecase.features.lesion.details import stands_alone
from likecase.features.lesion.novelty import with_anatomy
from likecase.features.lesion.spot_matching import (
    SpotJudge,
    heat_of,
    is_spot,
    persistence,
    spot_distances,
    with_persistence,
)
from likecase.features.lesion.spots import Spots, find_spots, spot_finder
from likecase.features.lesion.spots import spots_of as stored_spots
from likecase.records import Header, Image

ROWS, COLUMNS = 200, 300
Y, X = np.indices((ROWS, COLUMNS))


def picture(*blobs, noise=0.0, seed=0):
    """Gaussian blobs, each (x, y, sigma, height), on an even ground."""
    levels = 100 + np.random.default_rng(seed).normal(0, noise, X.shape)
    for x, y, sigma, height in blobs:
        levels += height * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * sigma**2))
    return levels.round().clip(0, 255).astype(np.uint8)


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) <= radius


def spots_of(levels, count=20):
    return find_spots(levels, extent=COLUMNS, count=count)


def outlined_spot(levels, mask, *, extent):
    return spot_finder(levels, extent=extent)(mask)


def centres(spots):
    return spots.centres * (COLUMNS, ROWS) - 0.5


@pytest.mark.parametrize("sigma", [1.5, 3, 6, 12])
@pytest.mark.parametrize("height", [90, -90])
def test_a_blob_is_found_at_its_place_and_scale(sigma, height):
    blobs = detect_blobs(picture((141.3, 92.6, sigma, height)))
    best = np.abs(blobs.strength).argmax()
    assert (blobs.x[best], blobs.y[best]) == pytest.approx((141.3, 92.6), abs=0.1 * sigma)
    assert blobs.sigma[best] == pytest.approx(sigma, rel=0.2)
    assert np.sign(blobs.strength[best]) == np.sign(height)


def test_a_blobs_clutter_is_the_same_among_few_or_many():
    levels = picture((3, 4, 1.2, 120), (150, 100, 1.2, 120), noise=4)
    few, every = detect_blobs(levels, most=2), detect_blobs(levels)
    assert few.x.min() < 4
    for x, y, clutter in zip(few.x, few.y, few.clutter, strict=True):
        assert every.clutter[(every.x == x) & (every.y == y)] == pytest.approx([clutter], rel=1e-4)


def test_a_faint_dot_stands_out_more_than_a_strong_line():
    levels = picture((60, 150, 2, 30), noise=1)
    levels[np.abs(Y - 50) < 2] = 250
    assert centres(spots_of(levels))[0] == pytest.approx((60, 150), abs=0.5)


@pytest.mark.parametrize("shape", [(1, 1), (5, 400), (64, 64), (64, 64, 3)])
def test_a_flat_or_tiny_picture_has_no_spots(shape):
    flat, mask = np.full(shape, 7, np.uint8), np.ones(shape[:2], bool)
    assert spots_of(flat).pack() == b""
    assert len(Spots.unpack(b"").under(mask)) == 0
    assert not is_spot(lambda: outlined_spot(flat, mask, extent=100), patches=0.1)


def test_packed_spots_of_several_images_can_be_joined():
    first, second = (spots_of(picture(noise=5, seed=seed)) for seed in (1, 2))
    assert len(first.pack()) == 20 * 52
    both = Spots.unpack(first.pack() + second.pack())
    assert np.array_equal(both.descriptors[20:], second.descriptors)
    assert np.all(np.diff(first.salience) <= 0)


@pytest.mark.parametrize(
    ("shape", "header", "frames", "alone"),
    [
        ((454, 373), {}, 1, True),
        ((2000, 2000), {}, 1, True),
        ((512, 512), {"fields": {"modality": "US"}}, 1, True),
        ((512, 512), {}, 1, False),
        ((256, 192), {}, 1, False),
        ((600, 800), {"fields": {"modality": "US"}}, 40, False),
        ((1024, 1024), {"fields": {"modality": "CT"}}, 1, False),
        ((1024, 800), {"affine": np.eye(4)}, 1, False),
    ],
)
def test_a_radiograph_is_told_from_one_slice_of_many(shape, header, frames, alone):
    assert stands_alone(Image(np.zeros(shape), header=Header(**header)), frames=frames) == alone


def test_a_large_picture_that_stands_alone_gets_more_spots_at_its_full_resolution():
    levels = np.random.default_rng(0).integers(100, 104, (900, 1600), np.uint8)
    levels += np.linspace(0, 120, 1600).astype(np.uint8)
    levels[400:403, 700:703] += 40
    few, many = (stored_spots(Image(levels), alone=a) for a in (False, True))
    assert (len(few), len(many)) == (60, 200)
    assert many.centres[0] * (1600, 900) == pytest.approx((701.5, 401.5), abs=0.5)


def test_the_heat_map_peaks_at_the_best_spot():
    spots = spots_of(picture((50, 50, 3, 120), (200, 120, 3, 60)), 2)
    heat = heat_of(spots, np.array([0.2, 0.4]), (20, 30))
    assert (heat[5, 5], heat[12, 20], heat[19, 0]) == pytest.approx((1, 1 / 16, 0), abs=0.01)


def test_an_outline_picks_the_same_spot_from_stored_spots_as_from_pixels():
    levels, mask = picture((50, 50, 3, 120), (200, 120, 3, 40), noise=1), disc(200, 120, 5)
    stored, fresh = spots_of(levels).under(mask), outlined_spot(levels, mask, extent=COLUMNS)
    assert centres(stored)[0] == pytest.approx((200, 120), abs=0.5)
    assert spot_distances(fresh, stored.descriptors) == pytest.approx(0, abs=0.03)
    assert stored.boxes[0] * ((COLUMNS, ROWS) * 2) == pytest.approx((195, 115, 206, 126), abs=1.5)


@pytest.mark.parametrize("wanted", range(4))
def test_the_nearest_spot_has_the_size_and_sign_of_the_query(wanted):
    kinds = [(2, 80), (2, -80), (5, 80), (5, -80)]
    places = [(50, 50), (240, 50), (50, 150), (240, 150)]
    stored = spots_of(picture(*(p + k for p, k in zip(places, kinds, strict=True)), noise=2))
    asked = picture((150, 100, *kinds[wanted]), noise=2, seed=1)
    query = outlined_spot(asked, disc(150, 100, 2 * kinds[wanted][0]), extent=COLUMNS)
    none = Spots.joined([])
    judge = SpotJudge(query, liked=none, unliked=none, outlined=none, usual=none)
    by_index = np.square(stored.records["code"] - judge.probes[0]).sum(axis=1).argmin()
    assert judge.distances(stored.descriptors).argmin() == by_index
    assert centres(stored)[by_index] == pytest.approx(places[wanted], abs=1)
    assert query.bright[0] == (kinds[wanted][1] > 0)


def test_turning_a_picture_leaves_a_spot_as_it_was():
    levels = picture((100, 80, 2, 100), (110, 84, 4, 30))
    own, turned = spots_of(levels, 1), spots_of(np.ascontiguousarray(levels.T), 1)
    assert turned.descriptors == pytest.approx(own.descriptors, abs=0.04)


def test_colour_tells_spots_apart():
    grey = picture((80, 100, 3, 80), (220, 100, 3, 80))
    stored = spots_of(np.dstack([grey, grey, picture((80, 100, 3, 80))]), 2)
    white, yellow = (stored.under(disc(x, 100, 5)) for x in (80, 220))
    assert spot_distances(white, yellow.descriptors) > 0.2


def test_a_wider_lesion_must_stand_out_more_to_be_sought_as_a_spot():
    mask = disc(150, 100, 5)
    clear, faint = (
        outlined_spot(picture((150, 100, 3, height), noise=12), mask, extent=COLUMNS)
        for height in (120, 10)
    )
    assert [is_spot(lambda: clear, patches=width) for width in (0.2, 0.7, 1.5)] == [
        True,
        True,
        False,
    ]
    assert [is_spot(lambda: faint, patches=width) for width in (0.2, 0.7, 1.5)] == [
        True,
        False,
        False,
    ]


def test_only_another_kind_of_image_sets_a_spot_farther_off():
    adjusted = with_anatomy(np.full(3, 0.3), np.array([0.0, 0.15, 0.5]))
    assert adjusted == pytest.approx([0.3, 0.3, 0.48])


def test_a_vessel_persists_through_slices_and_a_nodule_does_not():
    vessel, nodule = (80, 100, 2, 100), (220, 100, 2, 90)
    own = spots_of(picture(vessel, nodule), 2)
    beyond = spots_of(picture((82, 101, 2, 100), (220, 100, 2, -90)), 2)
    others = [(-10.0, beyond), (2.0, own), (10.0, beyond)]
    found = persistence(own, others, sides_mm=(COLUMNS, ROWS))
    assert found.tolist() == [1, 0]
    assert with_persistence(np.ones(2), found) == pytest.approx([1.4, 1])
    assert with_persistence(np.ones(2), found, query=1) == pytest.approx([1, 1.4])
    assert persistence(own, [], sides_mm=(COLUMNS, ROWS)).tolist() == [0, 0]


def test_examples_favour_their_like_and_an_unliked_one_is_set_back():
    def spot(sigma, height, seed):
        return spots_of(picture((150, 100, sigma, height), noise=3, seed=seed), 1)

    def distances(liked=(), unliked=(), outlined=()):
        examples = {"liked": liked, "unliked": unliked, "outlined": outlined}
        given = {name: Spots.joined(each) for name, each in examples.items()}
        judge = SpotJudge(spot(3, 100, 0), usual=spots_of(picture(noise=6), 200), **given)
        return judge.distances(Spots.joined(candidates).descriptors)

    candidates = [spot(4.5, 100, 9), spot(2.5, 100, 9)]
    wide = [spot(4.5, 100, seed) for seed in range(8)]
    plain = distances()
    assert plain[0] > plain[1]
    assert np.less(*distances(liked=wide[:1]))
    assert np.divide(*distances(outlined=wide)) < np.divide(*plain)
    assert distances(unliked=candidates[1:])[1] > plain[1] + 0.4
    dark = [spot(4.5, -80, seed) for seed in range(8)]
    assert distances(outlined=dark) == pytest.approx(plain)
