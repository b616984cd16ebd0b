"""T2-weighted MR of the female pelvis, from the hip joints to the iliac bones."""

import numpy as np

from .canvas import Canvas
from .outlines import SIDES, heading, morph, points, ramp, symmetric
from .tissues import Tissue

_FAT = Tissue("fat", 720, 30)
_MUSCLE = Tissue("muscle", 175, 18)
_CORTEX = Tissue("bone", 50, 10)
_MARROW = Tissue("bone", 500, 40)
_WALL = Tissue("bowel", 190, 25)
_BODY = "0,-88 52,-85 108,-68 146,-28 154,20 136,70 92,101 40,106 0,96"
_MUSCLES = (  # low and high in the slab
    ("3,-78 20,-79 36,-73 22,-67 4,-67", "3,-79 24,-80 44,-72 24,-67 4,-68"),  # rectus abdominis
    ("65,-48 82,-60 102,-50 96,-28 70,-28", "60,-36 78,-56 100,-50 90,-22 66,-8"),  # iliopsoas
    ("44,-72 72,-69 100,-60 76,-62 58,-66", "50,-73 80,-69 110,-55 80,-60 62,-66"),  # obliques
    ("106,-52 131,-32 142,10 112,44 100,0", "108,-48 134,-26 141,16 88,52 88,4"),  # gluteus medius
    (  # gluteus maximus
        "16,80 56,58 104,50 139,28 122,70 86,94 42,98",
        "30,84 62,64 104,52 138,30 122,70 88,93 50,98",
    ),
    ("58,-20 66,-8 68,30 76,52 55,34", "64,8 68,20 80,50 36,68 58,42"),  # obturator, piriformis
)
_HIP = (
    "66,-28 82,-30 100,-20 106,6 100,32 84,46 68,38 66,6",
    "86,-22 98,-40 106,-42 98,-14 88,14 84,42 72,36 72,4",
)


def draw_pelvis(canvas: Canvas, finding: str) -> None:
    """Paint a pelvis whose uterus is normal or holds a leiomyoma."""
    random, level = canvas.random, canvas.level
    _draw_frame(canvas)
    centre = random.normal((0, 2), (5, 2.5)) - (0, 10 * level)
    radius = canvas.lesion_radius(16, 28)
    site = centre + heading(random.uniform(0, 2 * np.pi)) * (19, 14)
    for side in SIDES:
        ovary = np.array([49, 16]) * side + random.normal(0, 3, 2)
        size = ramp(level, 0.15, 0.6)
        canvas.fill(Tissue("ovary", 330, 40), canvas.blob(ovary, np.array([9, 13]) * size))
        for offset in canvas.drift(4, 4, 2) * size:
            canvas.fill(Tissue("ovary", 960, 20), canvas.blob(ovary + offset, 2.6 * size))
    for place in points("-44,-28 -38,-50 -14,-54 12,-53 38,-49 45,-24 28,38"):
        loop = canvas.blob(place + canvas.drift(3, 2), (12, 9), turn=random.random(), rough=0.13)
        size = ramp(level, 0.45, 0.9)
        canvas.layers(loop, (_WALL, size), (Tissue("bowel", 480, 130), 0.7 * size))
    plexus = random.normal((38, 12), (6, 15), (24, 1, 2)) + canvas.drift(2, 24, 3, 2)
    plexus[::2] *= SIDES[0]
    canvas.stroke(Tissue("vessel", 380, 120), plexus, 1.4, within=canvas.where(_FAT))
    if finding == "leiomyoma":
        canvas.mass = (site, 0.62 * radius, 42)
    bladder = canvas.blob((0, -44), random.uniform((32, 15), (46, 21)) * ramp(level, 0.9, 0))
    canvas.layers(bladder, (Tissue("bladder", 170, 15), 1), (Tissue("bladder", 1050, 10), 0.88))
    rectum = canvas.blob((float(canvas.drift(4)), 51), random.uniform(11, 17, 2), rough=0.12)
    canvas.layers(
        rectum, (_WALL, 1), (Tissue("bowel", 380, 60), 0.8), (Tissue("bowel", 60, 35), 0.6)
    )
    radii = random.uniform((27, 21), (35, 27)) * (0.75 + 0.25 * np.sin(2.6 * level))
    turn = random.normal(0, 0.25)
    zones = (  # myometrium, junctional zone and endometrium
        (Tissue("uterus", 420, 38), (1, 1)),
        (Tissue("uterus", 200, 18), (0.66, 0.48)),
        (Tissue("uterus", 900, 35), (0.48, 0.2)),
    )
    for tissue, scale in zones:
        canvas.fill(tissue, canvas.blob(centre, radii * scale, turn=turn))
    canvas.mass = None
    if finding == "leiomyoma":
        fibroid = canvas.blob(site, radius * random.uniform(0.9, 1.1, 2))
        canvas.layers(fibroid, (zones[0][0], 1.14), (Tissue("uterus", 130, 36, lesion=True), 1))


def _draw_frame(canvas: Canvas) -> None:
    """Paint skin, fat, muscles, bones and the iliac vessels."""
    level = canvas.level
    body = canvas.outline(symmetric(points(_BODY)), vary=1.5) * canvas.random.uniform(1.02, 1.16)
    canvas.layers(body, (Tissue("skin", 260, 30), 1), (_FAT, 0.986))
    septa = canvas.random.uniform((-165, -100), (165, 115), (130, 1, 2)) + canvas.drift(
        2.6, 130, 3, 2
    )
    canvas.stroke(Tissue("fat", 440, 90), septa, 0.8, within=canvas.where(_FAT))
    for side in SIDES:
        for lower, upper in _MUSCLES:
            canvas.fill(_MUSCLE, canvas.outline(morph(lower, upper, level)) * side)
        streaks = canvas.random.uniform((40, -30), (140, 95), (45, 1, 2))
        streaks = streaks + points("-7,4 0,0 6,-5") + canvas.drift(1.2, 45, 3, 2)
        canvas.stroke(Tissue("muscle", 380, 90), streaks * side, 0.8, within=canvas.where(_MUSCLE))
        canvas.bone(canvas.outline(morph(*_HIP, level), vary=1) * side, _CORTEX, _MARROW)
        femur = canvas.blob((91, 3), 22 * ramp(level, 0.5, -0.1), rough=0.015) * side
        cartilage, epiphysis = Tissue("bone", 330, 30), Tissue("bone", 560, 40)
        canvas.layers(femur, (_CORTEX, 1.14), (cartilage, 1.07), (_CORTEX, 1), (epiphysis, 0.93))
        for place, signal in (((58, -48 + 12 * level), 60), ((52, -39 + 12 * level), 260)):
            canvas.fill(Tissue("vessel", signal, 15), canvas.blob(place, 4.6) * side)
    canvas.bone(canvas.blob((0, 81), (12 + 18 * level, 6 + 4 * level)), _CORTEX, _MARROW)
