"""Enhanced CT of the chest, from the heart to the pulmonary arteries."""

import numpy as np

from likecase.arrays import Floats

from .canvas import Canvas, Mask
from .outlines import SIDES, heading, morph, points, ramp, smooth, symmetric
from .tissues import Tissue
from .trunk import BLOOD, CORTEX, FAT, MARROW, MUSCLE, draw_ribs, draw_spine, draw_wall

_CAGE = "0,-82 42,-84 86,-68 117,-32 127,10 117,52 88,83 46,91 0,82"
_MEDIASTINUM = (
    "-4,-86 34,-82 68,-58 74,-24 48,8 37,28 32,48 21,60 24,94 -24,94 -20,62 -17,36 "
    "-30,14 -49,-14 -42,-54",
    "0,-86 10,-68 32,-52 42,-26 42,2 36,24 32,48 21,60 24,94 -24,94 -20,62 -17,34 "
    "-28,14 -38,-14 -24,-56",
)
_CHAMBERS = (  # centre and radii, low and high in the slab, and the turn
    ("-28,-22 17,24", "-27,-14 8,9", 0.0),  # right atrium, then superior vena cava
    ("12,-56 29,15", "20,-32 14,17", 0.2),  # right ventricle, then pulmonary trunk
    ("2,5 29,15", "4,-5 37,8", -0.05),  # left atrium, then pulmonary arteries
    ("4,-24 13,12", "-10,-35 16,16", 0.0),  # aortic root, then ascending aorta
    ("23,34 11.5,11.5", "22,35 12,12", 0.0),  # descending aorta
)


def draw_chest(canvas: Canvas, finding: str) -> None:
    """Paint a normal chest, or one with a lung nodule or a pleural effusion."""
    random, level = canvas.random, canvas.level
    cage = canvas.outline(symmetric(points(_CAGE)), vary=1.5) * (1 - 0.05 * level, 1)
    cavity = draw_wall(canvas, cage, muscle=15 + 5 * level)
    middle = canvas.outline(morph(*_MEDIASTINUM, level) * (random.uniform(0.9, 1.1), 1), vary=1.3)
    lungs = cavity & ~canvas.mask(middle)
    canvas.paint(Tissue("lung", random.uniform(-880, -810), 16), lungs)
    for side in SIDES:
        _draw_vessels(canvas, np.array([36, 8]) * side, lungs)
    side = SIDES[random.integers(2)]
    if finding == "effusion":
        _draw_effusion(canvas, side, lungs)
        if random.random() < 0.25:
            _draw_effusion(canvas, side * SIDES[0], lungs)
    _draw_mediastinum(canvas, middle)
    draw_spine(canvas, radius=16)
    draw_ribs(canvas, cage, first=0.14)
    canvas.bone(canvas.blob(cage[0] - (0, 7), (14, 5)), CORTEX, MARROW)
    for flank in SIDES:
        scapula = canvas.blob((103 - 9 * level, 81), np.array([30, 2.4]) * level, turn=-0.75)
        canvas.fill(CORTEX, scapula * flank, within=canvas.where(MUSCLE))
    if finding == "nodule":
        centre = np.array([58, 14]) + heading(random.uniform(-0.7, 1.5)) * (39, 46)
        _draw_nodule(canvas, centre * side, lungs)


def _draw_vessels(canvas: Canvas, hilum: Floats, lungs: Mask) -> None:
    """Paint vessels that fan out from the hilum, thinning as they go and crossing the slab."""
    random, count = canvas.random, 520
    angles = random.uniform(-1.9, 1.9, count) + (np.pi if hilum[0] < 0 else 0)
    reach = 105 * random.random(count) ** 0.62
    offset = (canvas.level - random.uniform(-0.2, 1.2, count)) / 0.2
    course = heading(angles + random.normal(0, 0.6, count))
    length = random.exponential(2.2, count) * (1 - np.minimum(offset**2, 1))
    starts = hilum + heading(angles) * reach[:, None] + course * (offset * 5)[:, None]
    pieces = np.stack([starts, starts + course * length[:, None]], axis=1)
    for near, far, width, value in ((55, 105, 0.8, -120), (25, 55, 2.2, -300), (0, 25, 4, 0)):
        shown = (np.abs(offset) < 1) & (near <= reach) & (reach < far)
        canvas.stroke(Tissue("lung", value, 70), pieces[shown], width, within=lungs)
    tips = np.repeat(hilum[None], 5, axis=0)
    angles = np.linspace(-1.2, 1.4, 5) + canvas.drift(0.2, 5)
    for width, value in ((4.5, 90), (2.4, -220), (1, -380), (0.8, -600)):
        lengths = np.abs(13 + canvas.drift(8, len(tips), 1))
        steps = heading(angles[:, None] + canvas.drift(0.3, len(tips), 2)) * lengths[:, None] / 2
        path = tips[:, None] + np.cumsum(steps, axis=1) * (np.sign(hilum[0]), 1)
        branches = np.concatenate([tips[:, None], path], axis=1)
        canvas.stroke(Tissue("lung", value, 60), branches, width, within=lungs)
        tips, angles = np.tile(path[:, -1], (2, 1)), np.concatenate([angles - 0.35, angles + 0.35])


def _draw_mediastinum(canvas: Canvas, outline: Floats) -> None:
    level, space = canvas.level, canvas.where(FAT) & canvas.mask(outline)
    heart = canvas.blob(*morph("12,-29 58,47", "2,-24 30,22", level), turn=-0.15)
    canvas.fill(Tissue("heart", 45, 6, uptake=45), heart, within=space)
    ventricle = canvas.blob((42 - 16 * level, -25), np.array([19, 16]) * ramp(level, 0.6, 0))
    canvas.fill(BLOOD, ventricle)
    for lower, upper, turn in _CHAMBERS:
        chamber = canvas.blob(*morph(lower, upper, level), turn=turn)
        canvas.layers(chamber, (MUSCLE, 1.06), (BLOOD, 1))
    air = Tissue("airway", -980)
    canvas.layers(canvas.blob((2, 24), (7, 4.5)), (MUSCLE, 1), (air, 0.3))
    for side in SIDES:
        bronchus = canvas.blob(*morph("44,20 3,3", "17,13 10,5", level), turn=0.2)
        canvas.layers(bronchus * side, (MUSCLE, 1.3), (air, 1))


def _draw_effusion(canvas: Canvas, side: Floats, lungs: Mask) -> None:
    """Paint fluid that lies at the back with a meniscus, under a rim of compressed lung."""
    depth = canvas.random.uniform(30, 58) * (1 - 0.4 * canvas.level)
    surface = points("8,62 36,82 66,88 98,72 122,36 140,-10") - (0, depth)
    meniscus = smooth(surface + canvas.drift(2, 6, 2), closed=False)
    canvas.stroke(Tissue("lung", -250, 130), [meniscus[8:30] * side], 4, within=lungs)
    fluid = np.concatenate([meniscus, points("150,120 8,120")]) * side
    canvas.fill(Tissue("pleura", 10, 2, lesion=True), fluid, within=lungs)


def _draw_nodule(canvas: Canvas, centre: Floats, lungs: Mask) -> None:
    """Paint a solid nodule, lobulated and spiculated to a degree that varies by patient."""
    radius, spiky = canvas.lesion_radius(9, 15), canvas.random.random()
    rays = heading(canvas.random.uniform(0, 2 * np.pi, 14))
    tips = centre + rays * radius * (0.8 + spiky * np.abs(canvas.drift(0.7, 14, 1)))
    spicules = [np.array([centre, tip]) for tip in tips]
    canvas.stroke(Tissue("lung", -200, 60), spicules, 0.8, within=lungs)
    nodule = canvas.blob(centre, radius, rough=0.05 + 0.08 * spiky)
    canvas.fill(Tissue("lung", 30, 8, uptake=25, lesion=True), nodule, within=lungs)
