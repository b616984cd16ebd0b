from dataclasses import astuple

import numpy as np
import pytest

from likecase.features.lesion.measurements import Measurements, measure, of_lesion
from likecase.records import Header, Image

GEOMETRY = {"spacing": (0.5, 2.0), "affine": np.diag([2.0, 0.5, -3.0, 1.0])}
ALL = np.ones((1, 4), bool)


def measured(values, mask=ALL, **header):
    return measure(Image(np.array([values]), header=Header(**header)), mask)


def test_a_region_is_measured_under_its_mask():
    found = measured([10, 30, 500, 500], np.array([[True, True, False, False]]), **GEOMETRY)
    assert astuple(found) == pytest.approx((2, 20, 10, 2, 0.006))


def test_what_was_not_measured_has_an_area_but_no_value():
    found = measured([10, np.nan, -2000, 30], padding=(-2000, -2000), **GEOMETRY)
    assert (found.mean, found.area_mm2) == (20, 4)
    assert of_lesion([measured([np.nan] * 4)]) == Measurements(0, None, None, None, None)


def test_pet_is_in_suv_and_colour_is_grey():
    assert measured([100] * 4, suv_factor=0.04).mean == 4
    assert measured([(10, 20, 60)] * 4) == Measurements(4, 30, 0, None, None)


def test_a_lesion_has_the_statistics_of_all_its_slices():
    half = np.array([[True, True, False, False]])
    slices = measured([1, 2, 3, 4], **GEOMETRY), measured([10, 20, 0, 0], half, **GEOMETRY)
    values = np.array([1, 2, 3, 4, 10, 20])
    assert astuple(of_lesion(slices)) == pytest.approx((6, values.mean(), values.std(), 4, 0.018))
