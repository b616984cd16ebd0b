"""Enhanced CT of the upper abdomen, from the renal hila to the body of the liver."""

import numpy as np

from likecase.arrays import Floats

from .canvas import Canvas, Mask
from .outlines import SIDES, heading, morph, points, ramp, smooth, symmetric
from .tissues import Tissue
from .trunk import BLOOD, FAT, MUSCLE, draw_ribs, draw_spine, draw_wall

_CAVITY = "0,-94 44,-91 88,-71 119,-34 129,10 118,52 88,80 46,86 0,78"
_LIVER = (
    "-62,-66 -78,-72 -108,-50 -128,-6 -122,40 -104,58 -96,34 -88,8 -78,-12 -72,-34 -66,-48 -60,-58",
    "52,-78 -20,-93 -92,-70 -130,-6 -112,60 -60,85 -30,58 -26,22 -6,4 2,-20 22,-42 46,-60",
)
_SPLEEN = (
    "112,34 117,42 110,56 100,62 102,52 108,44",
    "106,-4 125,16 106,64 58,82 62,56 92,36",
)
_LIVER_TISSUE = Tissue("liver", 58, 3, uptake=55)
_VEIN = Tissue("vessel", 45, 4, uptake=115)
_BOWEL_WALL = Tissue("bowel", 40, 8, uptake=50)
_CHYME = Tissue("bowel", 35, 10)
_FLUID = Tissue("bowel", 15, 5)
_GAS = Tissue("bowel", -950, 15)


def draw_abdomen(canvas: Canvas, finding: str) -> None:
    """Paint a normal liver or one with a carcinoma, or, lower down, a kidney with a cyst."""
    random = canvas.random
    height = random.uniform(0, 0.1) + 0.45 * canvas.level + (0 if finding == "cyst" else 0.45)
    wall = canvas.outline(symmetric(points(_CAVITY)), vary=1.6)
    draw_wall(canvas, wall, muscle=random.uniform(9, 13))
    cavity = canvas.mask(wall * 0.985)
    _draw_gut(canvas, height)
    liver = _draw_liver(canvas, height, cavity)
    spleen = canvas.outline(morph(*_SPLEEN, ramp(height, -0.05, 2) * 1.1), vary=2.5)
    canvas.fill(Tissue("spleen", 48, 4, uptake=75), spleen, within=cavity)
    kidneys = [_draw_kidney(canvas, side, height) for side in SIDES]
    for side in SIDES:
        psoas = canvas.blob(*morph("31,47 12,15", "20,34 3,13", height), turn=-0.3)
        canvas.fill(MUSCLE, psoas * side)
    canvas.fill(_VEIN, canvas.blob((-22, 9), (12, 8.5), turn=-0.4))
    canvas.fill(BLOOD, canvas.blob((8, 10), random.uniform(8.5, 11), rough=0.02))
    draw_spine(canvas, radius=20)
    draw_ribs(canvas, wall, first=0.55 - 0.35 * height)
    if finding == "carcinoma":
        centre = np.array([-84, 0]) + random.uniform((-10, -34), (6, 22))
        mass = canvas.blob(centre, canvas.lesion_radius(19, 33), rough=0.11)
        canvas.fill(Tissue("liver", 38, 8, uptake=14, lesion=True), mass, within=liver)
        core = canvas.blob(centre, 0.2 * np.ptp(mass, axis=0), rough=0.25)
        necrosis = Tissue("liver", 24, 6, lesion=True)
        canvas.fill(necrosis, core, within=liver & canvas.mask(mass))
    elif finding == "cyst":
        which = random.integers(2)
        centre = kidneys[which] + heading(random.uniform(-1.9, 0.7)) * 17 * SIDES[which]
        cyst = canvas.blob(centre, canvas.lesion_radius(13, 23), rough=0.02)
        canvas.fill(Tissue("kidney", 8, 1, lesion=True), cyst, within=cavity)


def _draw_gut(canvas: Canvas, height: float) -> None:
    random = canvas.random
    twigs = random.uniform((-50, -70), (100, 10), (36, 1, 2)) + canvas.drift(2.2, 36, 2, 2)
    canvas.stroke(_VEIN, twigs, 1.2, within=canvas.where(FAT))
    for place in points("34,-28 58,-14 82,-22 60,-42 88,2 30,-52 4,-48 -24,-44 -46,-24"):
        radii = random.uniform((9, 7), (16, 10)) * ramp(height, 0.8, 0.35)
        loop = canvas.blob(place + canvas.drift(3, 2), radii, turn=random.uniform(0, 3), rough=0.1)
        canvas.layers(loop, (_BOWEL_WALL, 1), (_GAS if random.random() < 0.2 else _CHYME, 0.55))
    for place in points("-38,-68 -6,-74 28,-73 68,-59 104,-14"):
        radii = random.uniform(11, 16, 2) * (1 if place[0] > 100 else ramp(height, 0.85, 0.5))
        colon = canvas.blob(place + canvas.drift(4, 2), radii, rough=0.14)
        stool = Tissue("bowel", -170, 110)
        canvas.layers(colon, (_BOWEL_WALL, 1), (_GAS if random.random() < 0.5 else stool, 0.84))
    gland = points("-18,-14 -4,-27 24,-22 52,-2 78,20 70,27 44,10 18,-8 -2,-11")
    gland = canvas.outline(gland, vary=1.5)
    size = ramp(height, 0.2, 0.5) * ramp(height, 0.9, 0.55)
    canvas.layers(gland, (Tissue("pancreas", 40, 11, uptake=50), size))
    radii = random.uniform((30, 22), (42, 31)) * ramp(height, 0.3, 0.95)
    stomach = canvas.blob(morph("40,-62", "56,-28", height), radii, turn=0.6, rough=0.08)
    canvas.layers(stomach, (FAT, 1.08), (_BOWEL_WALL, 1), (_FLUID, 0.85))
    # Gas floats on the stomach's contents, so its lower edge is level.
    surface = np.quantile(stomach[:, 1], random.uniform(0.25, 0.45))
    bubble = np.minimum(stomach, (np.inf, float(surface)))
    canvas.fill(_GAS, bubble, within=canvas.where(_FLUID))


def _draw_liver(canvas: Canvas, height: float, cavity: Mask) -> Mask:
    outline = canvas.outline(morph(*_LIVER, height**0.8), vary=3)
    canvas.stroke(FAT, [outline], 4, within=cavity)
    liver = canvas.mask(outline) & cavity
    canvas.paint(_LIVER_TISSUE, liver)
    for angle in (1.9, 2.7, 3.5, 4.3, 5.2):
        turns = angle + np.cumsum(canvas.drift(0.25, 5))
        vein = smooth(np.cumsum(heading(turns) * 14, axis=0) - (38, 10), closed=False)
        start = int(np.clip(10 + canvas.drift(8), 0, 22))
        canvas.stroke(_VEIN, [vein[start : start + 9]], 4.2 - start / 8, within=liver)
    dots = canvas.random.uniform((-120, -75), (0, 65), (22, 1, 2)) + canvas.drift(4, 22, 1, 2)
    canvas.stroke(_VEIN, dots + canvas.drift(1, 22, 2, 2), 1.6, within=liver)
    size = ramp(height, 0.05, 0.25) * ramp(height, 0.6, 0.4)
    gallbladder = canvas.blob(outline[72] + (2, 0), (12, 19), turn=0.5)
    canvas.layers(gallbladder, (_BOWEL_WALL, size), (Tissue("gallbladder", 12, 2), 0.9 * size))
    return liver


def _draw_kidney(canvas: Canvas, side: Floats, height: float) -> Floats:
    """Paint cortex, pyramids and a sinus that opens towards the aorta; return the centre."""
    size = canvas.random.uniform(0.9, 1.1) * ramp(height, 0.76 + 0.08 * side[0], 0.1)
    centre = np.array([68 - 14 * height, 46]) + canvas.drift(2, 2)
    outline = canvas.blob(centre, np.array([27, 23]) * size, turn=0.8) * side
    canvas.layers(outline, (FAT, 1.14), (Tissue("kidney", 35, 6, uptake=140), 1))
    for direction in heading(np.linspace(-1.4, 2.9, 6)):
        pyramid = canvas.blob(centre + direction * 14 * size, 4.8 * size, rough=0.15)
        canvas.fill(Tissue("kidney", 35, 6, uptake=75), pyramid * side)
    opening = ramp(height, 0.62, 0.2)
    sinus = canvas.blob(centre - 9 * opening, np.array([18, 7]) * opening, turn=0.8, rough=0.15)
    canvas.fill(FAT, sinus * side)
    vein = smooth(np.array([centre - 3, centre - (20, 24), (14, 6)]), closed=False)
    if opening > 0.5:
        canvas.stroke(_VEIN, [vein[: int(17 * opening**3)] * side], 4)
    return np.asarray(centre * side)
