"""The values that go into likecase and come out of it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from likecase.arrays import Affine, Booleans, Pixels

Value = str | int | float
Fields = dict[str, Value]
Box = tuple[int, int, int, int]
"""(x0, y0, x1, y1) in pixels, half-open."""

Role = Literal["scan", "blank", "localiser", "screen", "mask"]


@dataclass(frozen=True, eq=False)
class Header:
    """What a file says about one of its images, in the same terms for every format."""

    fields: Fields = field(default_factory=dict)
    affine: Affine | None = None
    spacing: tuple[float, float] | None = None
    """Millimetres between rows and between columns."""
    series: str = ""
    """An opaque key that the images of one series share."""
    study: str | None = None
    """An opaque key that the series of one study share."""
    uid: str | None = None
    """An opaque key of the SOP Instance UID, by which SEG and RTSTRUCT refer to the image."""
    space: str | None = None
    """An opaque key of the frame of reference in which the affine holds."""
    instance: int = 0
    """Orders images at the same position, or with none."""
    role: Role = "scan"
    hounsfield: bool | None = None
    """Whether values are in HU; None leaves that to the values themselves."""
    suv_factor: float | None = None
    """Turns modality values into body-weight SUV."""
    inverted: bool = False
    """Whether low values are meant to look bright."""
    padding: tuple[float, float] | None = None
    """The closed range of modality values that mean "nothing was measured here"."""


@dataclass(frozen=True, eq=False)
class Image:
    """One 2-D picture: a file, a frame or a slice."""

    pixels: Pixels = field(repr=False)
    """Modality values, neither windowed nor inverted: (rows, columns), or (rows, columns, 3)."""
    path: Path | None = None
    frame: int = 0
    header: Header = field(default_factory=Header, repr=False)

    @property
    def fields(self) -> Fields:
        return self.header.fields

    @property
    def affine(self) -> Affine | None:
        return self.header.affine


@dataclass(frozen=True, eq=False)
class Placement:
    """All that is needed to lay a mask over an image, without its pixels."""

    name: str
    """What messages call the image, such as "slice 40 of mr.nii.gz"."""
    shape: tuple[int, int]
    frame: int = 0
    frames: int = 1
    """How many frames its file has."""
    affine: Affine | None = None
    uid: str | None = None
    space: str | None = None


@dataclass(frozen=True, eq=False)
class Outline:
    """One structure of a mask file, on one image."""

    key: str
    """The same on every slice of the structure: its value in a label map, or its number."""
    mask: Booleans = field(repr=False)
    label: str | None = None


@dataclass(frozen=True)
class Case:
    """One row of a case table."""

    path: Path
    fields: Fields = field(default_factory=dict)
    frame: int | None = None
    mask: Path | None = None
    mask_label: str | None = None


class Problem(NamedTuple):
    """A file that `add` left out, and why."""

    path: Path
    reason: str


@dataclass
class Report:
    """What one call of `add` did."""

    added: int = 0
    """Images that are new to the archive."""
    unchanged: int = 0
    """Files that were indexed before, and so not read again."""
    skipped: list[Problem] = field(default_factory=list)
    """Files that hold no scan."""
    failed: list[Problem] = field(default_factory=list)
    """Files that should have held one."""
