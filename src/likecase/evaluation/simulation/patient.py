"""One simulated patient: a class, and an axial series that shows it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .abdomen import draw_abdomen
from .canvas import Canvas
from .chest import draw_chest
from .head import draw_head
from .pelvis import draw_pelvis
from .scanner import SimulatedScanner

CLASSES: tuple[str, ...] = (
    "head/brain/normal",
    "head/brain/tumor",
    "head/brain/atrophy",
    "head/meninges/hematoma",
    "chest/lung/normal",
    "chest/lung/nodule",
    "chest/pleura/effusion",
    "abdomen/liver/normal",
    "abdomen/liver/carcinoma",
    "abdomen/kidney/cyst",
    "pelvis/uterus/normal",
    "pelvis/uterus/leiomyoma",
)


class _Protocol(NamedTuple):
    draw: Callable[[Canvas, str], None]
    modality: str
    width: float  # mm, of the canvas
    slab: float  # mm, from inferior to superior
    noise: float  # HU or MR signal


_PROTOCOLS = {
    "brain": _Protocol(draw_head, "MR", 240, 30, 13),
    "meninges": _Protocol(draw_head, "CT", 240, 30, 2.6),
    "lung": _Protocol(draw_chest, "CT", 380, 40, 11),
    "pleura": _Protocol(draw_chest, "CT", 380, 40, 11),
    "liver": _Protocol(draw_abdomen, "CT", 380, 50, 8),
    "kidney": _Protocol(draw_abdomen, "CT", 380, 50, 8),
    "uterus": _Protocol(draw_pelvis, "MR", 410, 40, 18),
}


@dataclass(frozen=True, eq=False)
class Scan:
    """An axial series in the radiological convention, from inferior to superior.

    The arrays are (slices, size, size).
    """

    patient: str
    label: str  # one of CLASSES
    modality: str  # "CT" or "MR"
    pixels: NDArray[np.int16]  # HU or MR signal
    organs: NDArray[np.uint8]  # keys of ORGANS
    lesion: NDArray[np.bool_]  # for atrophy, the enlarged ventricles
    spacing: tuple[float, float, float]  # mm between slices, rows and columns
    age: int  # years
    sex: str  # "F" or "M"
    study_date: date


def simulate_patient(number: int, *, seed: int = 0, slices: int = 20, size: int = 256) -> Scan:
    """Return the scan of patient `number`, whose class is `CLASSES[number % 12]`.

    The number and the seed fix the person. `slices` and `size` (pixels a side) only set how
    finely the same slab is sampled. A finding shows on every slice.
    """
    limits = (("number", number, 0), ("seed", seed, 0), ("slices", slices, 1), ("size", size, 64))
    for name, value, least in limits:
        if value < least:
            raise ValueError(f"{name} must be at least {least}, but is {value}")
    label = CLASSES[number % len(CLASSES)]
    body, structure, finding = label.split("/")
    draw, modality, width, slab, noise = _PROTOCOLS[structure]
    anatomy, acquisition, person = np.random.SeedSequence([seed, number]).spawn(3)
    scanner = SimulatedScanner(
        np.random.default_rng(acquisition), modality=modality, width=width, noise=noise, size=size
    )
    acquired = []
    for index in range(slices):
        canvas = Canvas(width, (index + 0.5) / slices, anatomy)
        draw(canvas, finding)
        acquired.append(scanner.acquire(canvas))
    pixels, organs, lesion = (np.stack(planes) for planes in zip(*acquired, strict=True))
    random = np.random.default_rng(person)
    ages = (28, 53) if body == "pelvis" else (68, 90) if finding == "atrophy" else (35, 82)
    return Scan(
        patient=f"SIM-{seed}-{number:04d}",
        label=label,
        modality=modality,
        pixels=pixels,
        organs=organs,
        lesion=lesion,
        spacing=(slab / slices, scanner.pixel_spacing, scanner.pixel_spacing),
        age=int(random.integers(*ages)),
        sex="F" if body == "pelvis" or random.random() < 0.5 else "M",
        study_date=date(2020, 1, 1) + timedelta(days=int(random.integers(5 * 365))),
    )
