"""The head from the basal ganglia to the bodies of the lateral ventricles, on CT or T1 MR."""

import cv2
import numpy as np

from likecase.arrays import Floats

from .canvas import Canvas, Mask
from .outlines import SIDES, heading, morph, points, ramp, smooth, symmetric
from .tissues import Tissue

_Palette = dict[str, Tissue]
_TABLE = {  # organ; HU and texture on plain CT; signal and texture on enhanced T1
    "skin": ("skin", 40, 5, 380, 30),
    "fat": ("fat", -70, 12, 820, 70),
    "muscle": ("muscle", 48, 4, 330, 25),
    "table": ("bone", 1400, 70, 45, 8),
    "diploe": ("bone", 750, 130, 430, 90),
    "csf": ("csf", 12, 1, 135, 10),
    "dura": ("meninges", 55, 3, 520, 50),
    "grey": ("grey matter", 39, 0.7, 385, 9),
    "nucleus": ("grey matter", 35, 0.7, 462, 9),
    "white": ("white matter", 28, 0.6, 530, 6),
    "ventricle": ("ventricle", 6, 0, 105, 3),
    "plexus": ("ventricle", 32, 9, 480, 110),
    "sinus": ("vessel", 52, 2, 800, 30),
}
_CT = {name: Tissue(row[0], row[1], row[2]) for name, row in _TABLE.items()}
_MR = {name: Tissue(row[0], row[3], row[4]) for name, row in _TABLE.items()}
_VAULT = "0,-84 27,-78 48,-58 60,-30 66,1 65,32 53,60 29,80 0,86"
_VENTRICLE = (
    "2,-24 8,-31 16,-36 14,-26 8,-12 12,10 26,27 24,46 19,33 7,16 2,-4",
    "2,-19 8,-26 15,-31 16,-22 14,-8 16,8 21,23 21,36 14,27 6,13 2,-3",
)


def draw_head(canvas: Canvas, finding: str) -> None:
    """Paint a normal head, or one with a tumor, atrophy or a hematoma (which is on CT)."""
    tissues = _CT if finding == "hematoma" else _MR
    random = canvas.random
    vault = canvas.outline(symmetric(points(_VAULT)), vary=0.45) * (1 - 0.07 * canvas.level**2)
    _draw_skull(canvas, tissues, vault)
    inside, side = canvas.mask(vault), SIDES[random.integers(2)]
    centre = heading(random.uniform(-0.95, 0.95)) * (38, 54) * side
    radius = canvas.lesion_radius(14, 23)
    if finding == "tumor":
        canvas.mass = (centre, 0.45 * radius, 40)
    elif finding == "hematoma":
        canvas.mass = (np.array([80, centre[1] / 3]) * side, 0.8 * radius, 85)
    loss = random.uniform(0.65, 1) if finding == "atrophy" else random.uniform(0, 0.2)
    brain = _draw_cortex(canvas, tissues, vault, inside, loss)
    _draw_centre(canvas, tissues, loss)
    if finding == "atrophy":
        # Atrophy is diffuse, so its most evident sign stands for it in the lesion mask.
        fluid = tissues["ventricle"]
        canvas.paint(fluid._replace(lesion=True), canvas.where(fluid))
    canvas.stroke(tissues["dura"], [points("0,-90 0,-48"), points("0,46 0,90")], 0.9, within=inside)
    canvas.mass = None
    canvas.fill(tissues["sinus"], canvas.blob(vault[64] - (0, 3), (5, 3.6)), within=inside)
    canvas.fill(tissues["sinus"], canvas.blob(vault[0] + (0, 1), 1.8), within=inside)
    if finding == "tumor":
        _draw_tumor(canvas, centre, radius, brain)
    elif finding == "hematoma":
        _draw_hematoma(canvas, vault[:65] if side[0] > 0 else vault[:63:-1], radius)


def _draw_skull(canvas: Canvas, tissues: _Palette, vault: Floats) -> None:
    outward = vault / np.linalg.norm(vault, axis=1, keepdims=True)
    lateral = outward[:, :1] ** 4
    bone = canvas.random.uniform(5.5, 7.5) - 2.5 * lateral
    muscle = bone + 1.4 + (5.5 - 4 * canvas.level) * lateral
    fat = muscle + canvas.random.uniform(2, 4)
    depths = (fat + 2, fat, muscle, bone, bone - 1.6, 1.5, 0)
    names = ("skin", "fat", "muscle", "table", "diploe", "table", "csf")
    for name, depth in zip(names, depths, strict=True):
        canvas.fill(tissues[name], vault + outward * depth)


def _draw_cortex(
    canvas: Canvas, tissues: _Palette, vault: Floats, inside: Mask, loss: float
) -> Mask:
    """Paint the hemispheres and their sulci, which widen with `loss` (0 to 1); return them."""
    surface = vault * (0.98 - 0.035 * loss)
    brain = canvas.mask(surface) & inside
    sulci = _sulci(canvas, surface)
    fissure = [points("0,-90 0,-42"), points("0,42 0,90")]
    canvas.paint(tissues["grey"], brain)
    canvas.fill(tissues["white"], surface * 0.945, within=brain)
    canvas.stroke(tissues["grey"], [*sulci, *fissure], 5.6 + 2 * loss, within=brain)
    white = canvas.where(tissues["white"])
    # Gyri end in rounded crowns, where strokes alone would leave corners.
    rounded = cv2.threshold(cv2.blur(white, (9, 9)), 135, 255, cv2.THRESH_BINARY)[1]
    canvas.paint(tissues["grey"], brain)
    canvas.paint(tissues["white"], np.asarray(rounded, np.uint8) & brain)
    canvas.stroke(tissues["csf"], sulci, 0.4 + 1.2 * loss, within=brain)
    canvas.stroke(tissues["csf"], [path[:10] for path in sulci], 0.9 + 2.6 * loss, within=brain)
    canvas.stroke(tissues["csf"], fissure, 1.8 + 4 * loss, within=brain)
    return brain


def _sulci(canvas: Canvas, surface: Floats) -> list[Floats]:
    count, random = 28, canvas.random
    places = (np.arange(count) + 0.5 + canvas.drift(0.17, count)) / count
    ring = np.linspace(0, 1, len(surface))
    mouths = np.stack([np.interp(places, ring, axis) for axis in surface.T], axis=-1)
    inward = np.arctan2(-mouths[:, 1] * 0.7, -mouths[:, 0])
    steps = (random.uniform(3.4, 6.8, count) + canvas.drift(0.6, count))[:, None, None]
    turns = inward[:, None] + canvas.drift(0.42, count, 4)
    paths = mouths[:, None] + np.cumsum(heading(turns) * steps, axis=1)
    sulci = list(np.concatenate([mouths[:, None], paths], axis=1))
    forks = heading(inward + random.choice((-1, 1), count))
    for path, fork in zip(paths[::2], forks[::2], strict=True):
        sulci.append(np.array([path[1], path[1] + 4 * fork, path[2] + 6 * fork]))
    for side in SIDES:
        sylvian = morph(
            "62,-16 50,-13 41,-8 41,8 39,22", "62,4 54,6 48,6 44,10 40,14", canvas.level
        )
        sulci.append(sylvian * side + canvas.drift(1.2, 5, 2))
        sulci += [
            np.array([[0, y], [5, y], [11, y * 1.04]]) * side + canvas.drift(1.2, 3, 2)
            for y in (-64, -52, 52, 65)
        ]
    return [smooth(path, closed=False) for path in sulci]


def _draw_centre(canvas: Canvas, tissues: _Palette, loss: float) -> None:
    deep = ramp(canvas.level, 0.7, 0)
    for side in SIDES:
        ventricle = morph(*_VENTRICLE, canvas.level).copy()
        ventricle[2:8, 0] += 9 * loss
        ventricle[:, 1] *= 1 + 0.12 * loss
        for x, y, width, length in ((15 + 8 * loss, -19, 5, 9), (27 + 4 * loss, -5, 5.5, 16)):
            radii = np.array([width, length]) * (deep if x > 26 else 0.6 + 0.4 * deep)
            canvas.fill(tissues["nucleus"], canvas.blob((x, y), radii, turn=-0.15) * side)
        canvas.fill(tissues["ventricle"], canvas.outline(ventricle, vary=0.6) * side)
        plexus = canvas.blob((ventricle[6] + ventricle[8]) / 2 - (1, 3), (1.5, 4.5), turn=-0.5)
        canvas.fill(tissues["plexus"], plexus * side)
        thalamus = canvas.blob((12 + 3 * loss, 8), np.array([10.5, 15]) * deep, turn=-0.3)
        canvas.fill(tissues["nucleus"], thalamus * side)
    canvas.fill(tissues["ventricle"], canvas.blob((0, 5), np.array([1.4 + 3 * loss, 13]) * deep))


def _draw_tumor(canvas: Canvas, centre: Floats, radius: float, brain: Mask) -> None:
    """Paint a ring-enhancing mass with a necrotic core, in oedema that spares the cortex."""
    oedema = canvas.blob(centre, 1.6 * radius, rough=0.15)
    canvas.fill(Tissue("white matter", 400, 12), oedema, within=canvas.where(_MR["white"]))
    radii = radius * np.array([0.9, canvas.random.uniform(0.9, 1.15)])
    rim = Tissue("white matter", 500, 70, uptake=330, lesion=True)
    canvas.fill(rim, canvas.blob(centre, radii, rough=0.09), within=brain)
    core = canvas.blob(centre, radii * canvas.random.uniform(0.5, 0.7), rough=0.16)
    canvas.fill(Tissue("white matter", 260, 35, lesion=True), core, within=canvas.where(rim))


def _draw_hematoma(canvas: Canvas, wall: Floats, size: float) -> None:
    """Paint fresh blood against the skull: a subdural crescent or a shorter, epidural lens."""
    subdural = canvas.random.random() < 0.65
    span, depth = (46, 0.8 * size) if subdural else (24, 1.1 * size)
    start = canvas.random.integers(5, len(wall) - span - 5)
    arc = wall[start : start + span]
    profile = np.sin(np.linspace(0, np.pi, span))[:, None]
    inner = arc * (1 - depth * profile / np.linalg.norm(arc, axis=1, keepdims=True))
    canvas.fill(Tissue("meninges", 76, 3.5, lesion=True), np.concatenate([arc, inner[::-1]]))
