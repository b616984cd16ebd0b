"""The body wall, ribs and spine that chest and abdominal CT share."""

import numpy as np

from likecase.arrays import Floats

from .canvas import Canvas, Mask
from .outlines import SIDES, points, smooth, symmetric
from .tissues import Tissue

FAT = Tissue("fat", -102, 7)
MUSCLE = Tissue("muscle", 45, 6, uptake=8)
BLOOD = Tissue("vessel", 45, 3, uptake=150)
CORTEX = Tissue("bone", 650, 90)
MARROW = Tissue("bone", 165, 28)
_ARCH = "0,70 10,66 14,57 18,67 31,76 28,81 13,77 5,84 3,95 0,99"


def draw_wall(canvas: Canvas, cavity: Floats, *, muscle: float) -> Mask:
    """Paint skin, fat, `muscle` mm of muscle and ribs around a cavity, and return the cavity."""
    outward = cavity / np.linalg.norm(cavity, axis=1, keepdims=True)
    fat = canvas.random.uniform(6, 23) * (1 + 0.2 * np.cos(4 * np.arctan2(*outward.T) + np.pi))
    back = np.maximum(outward[:, 1:], 0)
    wall = cavity + outward * (muscle + 9 * back**2 + 9 * back**12)
    skin = wall + outward * fat[:, None]
    canvas.fill(Tissue("skin", 25, 8), skin + 1.8 * outward)
    canvas.fill(FAT, skin)
    canvas.fill(MUSCLE, wall)
    planes = cavity + outward * 0.68 * muscle
    canvas.stroke(FAT, [planes[10:54], planes[-55:-11]], 1.3)
    canvas.fill(FAT, cavity)
    return canvas.mask(cavity)


def draw_ribs(canvas: Canvas, cavity: Floats, *, first: float) -> None:
    """Paint oblique cuts of ribs from `first` (0 in front, 1 at the spine) backwards."""
    half = len(cavity) // 2
    cage = cavity * (1 + 5 / np.linalg.norm(cavity, axis=1, keepdims=True))
    # Ribs slope down and forwards, so each one moves backwards on higher slices.
    phase = (canvas.random.random() + 1.3 * canvas.level) % 1
    for place in (np.arange(6) + phase) * 0.165:
        if first < place < 0.88:
            at = half * (place + np.array([-1, 0, 1]) * (0.012 + 0.025 * place))
            for along in (at, 2 * half - at):
                rib = np.stack([np.interp(along, range(len(cage)), axis) for axis in cage.T], 1)
                canvas.stroke(CORTEX, [rib], 6.5)
                canvas.stroke(MARROW, [rib], 3.6)


def draw_spine(canvas: Canvas, *, radius: float) -> None:
    """Paint a vertebra, whose body has the given radius in mm, and the muscles beside it."""
    for side in SIDES:
        erector = canvas.outline(points("5,76 24,72 48,84 52,95 31,102 7,101")) * side
        canvas.fill(MUSCLE, erector)
        streak = smooth(points("20,80 27,92 23,100") + canvas.drift(2, 3, 2), closed=False)
        canvas.stroke(FAT, [erector, streak * side], 0.9)
    arch = points(_ARCH).copy()
    arch[4:6, 0] += 6 * np.sin(9 * canvas.level + canvas.random.uniform(0, 6))
    canvas.bone(canvas.outline(symmetric(arch), vary=0.4), CORTEX, MARROW)
    canvas.bone(canvas.blob((0, 58 - 0.85 * radius), (radius, 0.87 * radius)), CORTEX, MARROW)
    canal = canvas.blob((0, 64), (9, 7.5))
    canvas.layers(canal, (Tissue("spinal canal", 12, 4), 1), (Tissue("spinal canal", 38, 3), 0.55))
