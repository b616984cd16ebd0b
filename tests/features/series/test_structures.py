from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.features.series.pairing import Structures, pair_up
from likecase.features.series.structures import RAYS, CrossSection, Space, describe_structure
from likecase.geometry import cropped, shifted

ORGANS = {
    "liver": ((-25, 0, 10), (30, 24, 22)),
    "spleen": ((35, 15, 12), (10, 16, 14)),
    "left kidney": ((22, -25, -20), (9, 8, 16)),
    "right kidney": ((-22, -25, -22), (9, 8, 16)),
}


def ellipsoid(centre, radii, *, voxel=(2, 2, 3), hollow=0.0, **name):
    """Describe an ellipsoid in a cube of 160 mm, whose axes are the patient's."""
    x, y, z = (np.arange(-80, 80, step) for step in voxel)
    reach = sum(
        ((axis - middle) / radius) ** 2
        for axis, middle, radius in zip(
            (x, y[:, None], z[:, None, None]), centre, radii, strict=True
        )
    )
    inside = (reach <= 1) & (reach >= hollow**2)
    affine = np.diag([*voxel, 1.0])
    affine[:3, 3] = -80
    space = Space([shifted(affine, n) for n in range(len(z))], np.full(len(z), voxel[2]), True)
    sections = [CrossSection(n, *cropped(mask)) for n, mask in enumerate(inside) if mask.any()]
    return describe_structure(sections, space, **name)


def body(names=ORGANS, *, scale=1.0, shift=0, keys=None):
    made = []
    for number, name in enumerate(names):
        centre, radii = np.multiply(ORGANS[name], scale)
        called = {"label": name} if keys is None else {"key": str(keys[number])}
        made.append(ellipsoid(centre + shift, radii, **called))
    return made


def pairs(ours, theirs):
    found = pair_up(Structures(ours), Structures(theirs)).pairs
    return dict(zip(*found, strict=True))


@pytest.mark.parametrize("voxel", [(2, 2, 2), (0.5, 0.5, 4), (1, 2.5, 0.8)])
def test_measurements_are_in_millimetres_whatever_the_grid(voxel):
    found = ellipsoid((10, -20, 5), (40, 30, 20), voxel=voxel)
    assert found.volume == pytest.approx(4 / 3 * np.pi * 40 * 30 * 20, rel=0.02)
    assert found.axes == pytest.approx([80, 60, 40], rel=0.04)
    assert found.centroid == pytest.approx([10, -20, 5], abs=1)
    reach = np.linalg.norm(RAYS * (40, 30, 20), axis=1)
    assert found.signature == pytest.approx(reach / reach.mean(), abs=0.07)
    assert not found.cut


def test_a_wall_has_its_own_thickness_and_not_its_width():
    thin, thick = (
        ellipsoid((0, 0, 0), [50] * 3, voxel=(1.2, 1.2, 3), hollow=h) for h in (0.84, 0.7)
    )
    assert thin.thickness == pytest.approx([8, 8], rel=0.2)
    assert thick.thickness == pytest.approx([15, 15], rel=0.15)


def test_a_structure_at_the_end_of_the_scan_is_marked_as_cut():
    assert ellipsoid((0, 0, 70), (20, 20, 20)).cut


@given(st.lists(st.tuples(*[st.integers(0, 299)] * 3), min_size=1, max_size=4, unique=True))
def test_even_scattered_specks_have_finite_measurements(specks):
    space = Space([shifted(np.eye(4), n) for n in range(300)], np.ones(300), True)
    sections = [CrossSection(z, (x, y, x + 1, y + 1), np.ones((1, 1), bool)) for x, y, z in specks]
    found = Structures([describe_structure(sections, space)])
    assert found.each[0].volume == len(specks)
    assert pair_up(found, found).distance == 0


@given(st.permutations(range(4)), st.floats(0.8, 1.2), st.integers(-8, 8))
def test_structures_pair_by_shape_and_place_whatever_their_values(keys, scale, shift):
    moved = body(scale=scale, shift=shift, keys=keys)
    assert pairs(body(keys=range(4)), moved) == {n: n for n in range(4)}


def test_names_outrank_shapes_however_they_are_spelled():
    ours = body()
    names = "Spleen", "LIVER", "kidney_left", "Kidney-Right"
    theirs = [replace(each, label=name) for each, name in zip(ours, names, strict=True)]
    assert pairs(ours, theirs) == {0: 1, 1: 0, 2: 2, 3: 3}


def test_organs_of_different_names_are_missing_and_extra_unless_no_name_is_shared():
    ours = body()
    assert pairs(ours, [*ours[:3], replace(ours[3], label="cyst")]) == {0: 0, 1: 1, 2: 2}
    german = [replace(each, label=f"Organ {n}") for n, each in enumerate(ours)]
    assert pairs(ours, german[::-1]) == {0: 3, 1: 2, 2: 1, 3: 0}


def test_a_larger_person_is_nearer_than_one_with_an_enlarged_or_a_missing_organ():
    centre, radii = ORGANS["spleen"]
    enlarged = body()
    enlarged[1] = ellipsoid(centre, np.multiply(radii, 1.4), label="spleen")
    others = body(scale=1.2), enlarged, [each for each in enlarged if each.label != "spleen"]
    distances = [pair_up(Structures(body()), Structures(other)).distance for other in others]
    assert 0 < 2 * distances[0] < min(distances[1:])


def test_lone_lesions_are_compared_by_size():
    lesion, alike, large = (Structures([ellipsoid((0, 0, 0), [r] * 3)]) for r in (10, 11, 40))
    assert pair_up(lesion, alike).distance < 0.2 < pair_up(lesion, large).distance < 1
