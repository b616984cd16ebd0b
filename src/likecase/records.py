"""The values that go into likecase and come out of it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from likecase.arrays import Affine, Booleans, Floats, Pixels
from likecase.geometry import uncropped
from likecase.patient_ids import PatientId

Value = str | int | float
Fields = dict[str, Value]
Box = tuple[int, int, int, int]
"""(x0, y0, x1, y1) in pixels, half-open."""

Location = Path | str
"""An absolute path, or a URL as text."""

ID_FIELDS = ("patient", "issuer", "accession")
"""The fields that are always text, so that 007 stays 007."""
MEASUREMENTS = ("size_mm", "size_px", "volume_ml", "area_mm2", "mean_value", "sd_value")
"""Of a region. The first three are those of its whole lesion."""
KEYS = ("image_uid", "series_uid", "study_uid", "accession", "patient")
"""What a table without paths can name its images by, the most exact first."""
SEVERAL = "|"
"""Stands between the values of a field that has several, as in nodule|effusion."""
REPORT = "report"
"""The field that holds the text of a study's report."""
Origin = Literal["imported", "drawn", "automatic"]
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
    frame_of_reference: str | None = None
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
    hounsfield_offset: float = 0.0
    """What was added to the HU, so that they could be stored without a sign."""
    aspect: float = 1.0
    """A pixel's height over its width, where there is no `spacing`."""
    apertures: tuple[Floats, ...] = ()
    """Polygons of (x, y), each (points, 2). The scan is what lies inside all of them."""
    stack: str | None = None
    """An opaque key that the slices of one scan share, even if each has UIDs of its own."""
    study_uid: str | None = None
    series_uid: str | None = None
    """Opaque keys of these two UIDs alone, by which a table refers to the image."""


@dataclass(frozen=True, eq=False)
class Image:
    """One 2-D picture: a file, a frame or a slice."""

    pixels: Pixels = field(repr=False)
    """Modality values, neither windowed nor inverted: (rows, columns), or (rows, columns, 3)."""
    path: Location | None = None
    frame: int = 0
    header: Header = field(default_factory=Header, repr=False)

    @property
    def fields(self) -> Fields:
        """The values that the header gives, such as `modality`."""
        return self.header.fields

    @property
    def affine(self) -> Affine | None:
        """From (column, row, slice, 1) to mm toward right, anterior and superior, if known."""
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
    frame_of_reference: str | None = None
    spacing: tuple[float, float] | None = None


def plain_name(name: str) -> str:
    """Return a column's or a field's name as size_mm, however its words were set apart."""
    return re.sub(r"[\s_()\[\]-]+", "_", name.lower()).strip("_")


def image_name(path: Location, frame: int, frames: int) -> str:
    """Return what messages call an image."""
    return Path(path).name if frames == 1 else f"slice {frame} of {Path(path).name}"


@dataclass(frozen=True, eq=False)
class Outline:
    """One structure of a mask file, on one image."""

    key: str
    """The same on every slice of the structure: its value in a label map, or its number."""
    mask: Booleans = field(repr=False)
    label: str | None = None


@dataclass(frozen=True)
class Shape:
    """A region as numbers. (0, 0) is the outer corner of the first pixel."""

    box: tuple[float, ...] = ()
    """(x0, y0, x1, y1). It is the region if there are neither polygons nor runs."""
    polygons: tuple[tuple[float, ...], ...] = ()
    """Each is x, y, x, y and so on."""
    runs: tuple[int, ...] = ()
    """Counts of pixels outside and inside in turn, down each column."""
    relative: bool = False
    """Whether the numbers are fractions of the image's width and height."""
    drawn_on: tuple[int, int] | None = None
    """The (rows, columns) of the image, where its annotation states them."""


@dataclass(frozen=True)
class TableRow:
    """One row of a case table."""

    path: Location | None
    """None if the row has a `key` instead."""
    fields: Fields = field(default_factory=dict)
    frame: int | None = None
    mask: Location | None = None
    mask_label: str | None = None
    _: KW_ONLY
    shape: Shape | None = None
    mask_names: Mapping[str, str] = field(default_factory=dict)
    """The label for each value of the mask. A value whose name is "" gives no region."""
    key: tuple[str, str] | None = None
    """One of `KEYS`, and its value."""
    line: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Extract:
    """What is kept of an image's pixels, other than by the encoder."""

    header: Header
    shape: tuple[int, int]
    digest: bytes
    """Of the upright pixel values, so equal for the same picture in any format."""
    stored_digest: bytes | None
    """Of the values in their stored order, where that is not upright."""
    mean: float
    thumbnail: bytes = field(repr=False)


class Encoding(NamedTuple):
    """What the encoder makes of an image."""

    vector: Floats
    codes: bytes | None = None
    """The patch tokens, packed; None from an encoder that has none."""
    places: bytes | None = None
    """The places that stand out, packed. They are found once there are patch tokens."""
    details: bytes | None = None
    """Finer patch tokens, for an image that is not one slice of many."""


@dataclass(frozen=True, eq=False)
class Region:
    """An outline in a stored image."""

    id: int
    image: int
    origin: Origin
    label: str | None
    box: Box
    lesion: int
    """Shared by the regions that are one structure, on neighbouring slices."""
    crop: Booleans = field(repr=False)
    """The mask inside `box`."""
    image_shape: tuple[int, int] = field(repr=False)
    measurements: dict[str, float] = field(default_factory=dict, repr=False)
    """Those of MEASUREMENTS that are known."""

    @property
    def mask(self) -> Booleans:
        """The mask in the image's own pixels."""
        return uncropped(self.crop, self.box, self.image_shape)


@dataclass(frozen=True, eq=False)
class RegionRecord:
    """All that it takes to store a region, on whichever image."""

    box: Box
    crop: Booleans = field(repr=False)
    origin: Origin
    label: str | None = None
    key: str = ""
    """Regions on neighbouring slices can be one lesion only if key and label agree."""
    _: KW_ONLY
    file: str | None = None
    """The mask file that it was imported from."""
    edited: bool = False
    first_id: int | None = None
    """The id that it had before it was redrawn or restored, by which the edit log knows it."""
    given_by: frozenset[int] = frozenset()
    """The tables, SEGs and RTSTRUCTs that give it."""

    @property
    def is_own_work(self) -> bool:
        """Whether no file or algorithm could bring it back."""
        return self.origin == "drawn" or self.edited


@dataclass(frozen=True, eq=False)
class Hit:
    """A stored image, as the answer to a query."""

    id: int
    path: Location
    frame: int
    fields: Fields
    distance: float = 0.0
    exact: bool = False
    """Whether it has the same pixels as the query."""
    box: Box | None = None
    """Around the matching region or place, in this image's pixels."""
    series: int = 0
    region: Region | None = None
    size_mm: float | None = None
    """The longest extent of the region's lesion, over all its slices."""
    heat: Floats | None = field(default=None, repr=False)
    """How well each place matches, from 0 to 1, on a coarse grid over the whole image."""
    details: dict[str, Any] = field(default_factory=dict, repr=False)
    """What is particular to the method, as plain JSON values."""
    shape: tuple[int, int] | None = field(default=None, repr=False)
    affine: Affine | None = field(default=None, repr=False)
    spacing: tuple[float, float] | None = field(default=None, repr=False)
    thumbnail: bytes | None = field(default=None, repr=False)
    """An upright JPEG."""
    displaced: bool = field(default=False, repr=False)
    """Whether its file now holds other pixels, so that it is kept only for the work done on it."""
    weak: bool = False
    """Whether it is only the best of a bad lot, so that its label says nothing of the query."""
    archive: str | None = None
    """The member of a federation that holds it. Its ids are that archive's."""

    @property
    def missing(self) -> bool:
        """Whether the original is gone: its file, or its pixels from that file."""
        return self.displaced or (isinstance(self.path, Path) and not os.path.exists(self.path))

    def _repr_jpeg_(self) -> bytes | None:
        return self.thumbnail


@dataclass(frozen=True, eq=False)
class ImageDescriptors:
    """One image of a query as plain data, with neither its pixels nor a tie to any archive."""

    encoder: str | None
    """None for a bare vector, which is taken on trust."""
    vector: Floats = field(repr=False)
    _: KW_ONLY
    codes: bytes | None = field(default=None, repr=False)
    components: Floats | None = field(default=None, repr=False)
    """The shape vectors of its regions, for the shape method."""
    close_up: Floats | None = field(default=None, repr=False)
    detail: Floats | None = field(default=None, repr=False)
    spot: bytes = field(default=b"", repr=False)
    """These three describe what `parts` outline, from the original pixels."""
    persistence: float = field(default=0.0, repr=False)
    """How far that spot goes on into the stored slices beside it."""
    placement: Placement | None = None
    parts: Sequence[Booleans] = field(default=(), repr=False)
    """The structures that the query outlines on it."""
    parts_are_stored: bool = False
    """Whether they came with its stored series, so that no lesion was asked about."""
    role: Role = "scan"
    mean: float | None = None
    position: float | None = None
    digests: tuple[bytes, ...] = field(default=(), repr=False)
    series: str = ""
    study: str | None = None
    patient_ids: tuple[PatientId, ...] = field(default=(), repr=False)
    date: Value | None = field(default=None, repr=False)
    label: str | None = field(default=None, repr=False)
    """Those of a lesion that a federation follows through time."""
    stored_as: int | None = field(default=None, repr=False)
    """Its id. A federation tells this to the member that holds it, and to no other."""


Example = (
    str
    | os.PathLike[str]
    | int
    | np.integer[Any]
    | Pixels
    | Image
    | Hit
    | Region
    | Sequence[Image]
    | Sequence[ImageDescriptors]
)
"""A file, an image id, pixels, a vector, or something that likecase returned."""


@dataclass(frozen=True, eq=False)
class Query:
    """What to search with."""

    image: Example | None = None
    """May be left out when `like` or `text` is given."""
    _: KW_ONLY
    text: str | None = None
    """What the report must say."""
    pick: int | str | None = None
    """Which series of a folder or zip: its number from 1, words that describe it, or "all"."""
    frame: int | None = None
    mask: str | os.PathLike[str] | Pixels | None = None
    box: Box | None = None
    patient: str | None = None
    like: "Sequence[Example | Query]" = ()
    unlike: "Sequence[Example | Query]" = ()


class Problem(NamedTuple):
    """A file or a table's row that `add` left out, and why."""

    path: Location
    reason: str


@dataclass
class Report:
    """What one call of `add` did."""

    added: int = 0
    """Images that are new to the archive."""
    regions: int = 0
    """Outlines that were imported from masks."""
    unchanged: int = 0
    """Files that were indexed before, and so not read again."""
    skipped: list[Problem] = field(default_factory=list)
    """Files that hold no scan."""
    failed: list[Problem] = field(default_factory=list)
    """Files that should have held one, or that no longer hold an image that was worked on."""
    moved: int = 0
    """Images that were found in another file or frame, and kept their ids."""
    joined: int = 0
    """Rows of tables without paths that found their images."""
    recognised: list[str] = field(default_factory=list)
    """The layouts of data sets that were found in the folders."""
    hints: list[str] = field(default_factory=list)
    """What else would bring in labels or masks."""
    reports: int = 0
    """SRs and text files that were given to their studies."""
    updated: int = 0
    """Images that were there before, and whose fields a table or a pattern has changed."""
