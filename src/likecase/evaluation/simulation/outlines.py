"""Smooth outlines from a few control points.

Points are (n, 2) arrays of millimetres from the middle of the body, with x towards the
patient's left and y posterior, as on a radiologist's screen.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline  # type: ignore[import-untyped, unused-ignore]

from likecase.arrays import Floats

SIDES = (np.array([-1.0, 1.0]), np.array([1.0, 1.0]))  # factors: the patient's right, then left


@cache
def points(text: str) -> Floats:
    """Parse "x,y x,y ...", the notation of an SVG polygon."""
    parsed = np.array([pair.split(",") for pair in text.split()], dtype=float)
    parsed.flags.writeable = False
    return parsed


def morph(lower: str, upper: str, level: float) -> Floats:
    """Blend two sets of control points; level runs from 0 (lower) to 1 (upper)."""
    return points(lower) * (1 - level) + points(upper) * level


def symmetric(half: Floats) -> Floats:
    """Complete a half outline that starts and ends on the midline."""
    return np.concatenate([half, half[-2:0:-1] * SIDES[0]])


def heading(angles: ArrayLike) -> Floats:
    """Return unit vectors for angles in radians, clockwise on screen from +x."""
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


def ramp(level: float, start: float, end: float) -> float:
    """Rise from 0 at start to 1 at end, as the width of a sphere does when sliced."""
    return float((1 - (1 - min(max((level - start) / (end - start), 0), 1)) ** 2) ** 0.5)


def smooth(controls: Floats, *, closed: bool = True) -> Floats:
    """Return the cubic spline through the control points, eight points to a span."""
    return _spline_weights(len(controls), closed) @ controls


@cache
def _spline_weights(count: int, closed: bool) -> Floats:
    knots = np.arange(count + closed)
    spline = CubicSpline(
        knots, np.eye(count)[knots % count], bc_type="periodic" if closed else "natural"
    )
    return np.asarray(spline(np.linspace(0, knots[-1], 8 * knots[-1] + 1)))
