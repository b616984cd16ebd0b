"""What anatomy is made of, and the organ labels."""

from collections.abc import Mapping
from typing import NamedTuple

_NAMES = (
    "background, skin, fat, muscle, bone, vessel, csf, meninges, grey matter, white matter, "
    "ventricle, spinal canal, lung, airway, pleura, heart, liver, gallbladder, spleen, pancreas, "
    "kidney, bowel, bladder, uterus, ovary"
)
ORGANS: Mapping[int, str] = dict(enumerate(_NAMES.split(", ")))
ORGAN_VALUES = {name: value for value, name in ORGANS.items()}


class Tissue(NamedTuple):
    """A material. Its numbers are in HU for CT and in arbitrary signal units for MR."""

    organ: str  # a lesion carries the name of the organ that it arises from
    value: float
    texture: float = 0  # standard deviation of the mottling
    uptake: float = 0  # added by a typical dose of contrast agent
    lesion: bool = False
