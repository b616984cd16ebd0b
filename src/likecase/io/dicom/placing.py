"""Read a frame's spacing, affine and collimation, wherever its modality keeps them."""

import numpy as np
from pydicom import Dataset

from likecase import geometry
from likecase.arrays import Affine, Floats
from likecase.io.dicom.dataset import FrameTags, number, numbers, text, values

Spacing = tuple[float, float]

CENTIMETRES, TWO_D = 3, 1
"""Codes of an ultrasound region's units and format (PS3.3 C.8.5.5.1)."""
DIRECTIONS = dict(zip("RAHLPF", np.r_[np.eye(3), -np.eye(3)], strict=True))
COLLIMATOR = (
    "CollimatorShape", "Collimator", "CenterOfCircularCollimator",
    "RadiusOfCircularCollimator", "VerticesOfThePolygonalCollimator",
)  # fmt: skip
SHUTTER = (
    "ShutterShape", "Shutter", "CenterOfCircularShutter",
    "RadiusOfCircularShutter", "VerticesOfThePolygonalShutter",
)  # fmt: skip
EDGES = ("LeftVerticalEdge", "UpperHorizontalEdge", "RightVerticalEdge", "LowerHorizontalEdge")
REGION_EDGES = [f"RegionLocation{edge}" for edge in ("MinX0", "MinY0", "MaxX1", "MaxY1")]


def frame_spacing(tags: FrameTags) -> Spacing | None:
    """Return the millimetres in the patient between rows and between columns."""
    dataset = tags.dataset
    stated = _pair(tags.group("PixelMeasuresSequence"), "PixelSpacing")
    detector = _pair(tags.group("FramePixelDataPropertiesSequence"), "ImagerPixelSpacing")
    # A Pixel Spacing that only repeats the detector's has not been corrected (PS3.3 10.7.1.1).
    if detector and stated in (None, detector) and not text(dataset, "PixelSpacingCalibrationType"):
        magnification = _magnification(dataset)
        return detector[0] / magnification, detector[1] / magnification
    scales = {
        (
            10 * abs(number(each, "PhysicalDeltaY") or 0),
            10 * abs(number(each, "PhysicalDeltaX") or 0),
        )
        for each in _picture_regions(dataset)
        if {number(each, f"PhysicalUnits{axis}Direction") for axis in "XY"} == {CENTIMETRES}
    }
    if len(scales) == 1 and min(scale := scales.pop()) > 0:  # Two panes may differ in zoom.
        return stated or scale
    return stated or detector or _pair(dataset, "NominalScannedPixelSpacing")


def pixel_aspect(dataset: Dataset) -> float:
    """Return a pixel's height over its width (PS3.3 C.7.6.3.1.7)."""
    height, width = _pair(dataset, "PixelAspectRatio") or (1.0, 1.0)
    return height / width if 0.05 < height / width < 20 else 1.0


def frame_affine(tags: FrameTags) -> Affine | None:
    """Return the frame's affine (PS3.3 C.7.6.2.1.1), or None where it has no place."""
    dataset = tags.dataset
    # A reconstructed SPECT states its first slice in its detector's item (PS3.3 C.8.4.11).
    tomogram = any(str(kind).startswith("RECON") for kind in values(dataset, "ImageType"))
    detector = values(dataset, "DetectorInformationSequence")[:1] if tomogram else []
    oriented, placed = detector * 2 or map(
        tags.group, ("PlaneOrientationSequence", "PlanePositionSequence")
    )
    cosines = numbers(oriented, "ImageOrientationPatient")
    position = numbers(placed, "ImagePositionPatient")
    if len(cosines) != 6 or len(position) != 3:
        return None
    measures = tags.group("PixelMeasuresSequence")
    between_rows, between_columns = frame_spacing(tags) or (pixel_aspect(dataset), 1.0)
    step = number(measures, "SpacingBetweenSlices") or number(measures, "SliceThickness") or 1
    across, down = np.reshape(cosines, (2, 3))
    normal = np.cross(across, down)
    affine = np.eye(4)
    affine[:3] = np.array(
        [across * between_columns, down * between_rows, normal * abs(step), position]
    ).T
    offsets = numbers(dataset, "GridFrameOffsetVector")
    if tags.index < len(offsets):  # RT dose, PS3.3 C.8.8.3.2
        affine[:3, 3] += normal * (offsets[tags.index] - offsets[0])
    elif detector:  # Here the step has a sign (PS3.3 C.8.4.15).
        slices = numbers(dataset, "SliceVector")
        index = slices[tags.index] - 1 if tags.index < len(slices) else tags.index
        affine[:3, 3] += normal * step * index
    return geometry.LPS_TO_RAS @ affine if geometry.is_usable(affine) else None


def oriented_affine(tags: FrameTags, laterality: str) -> Affine | None:
    """Return the directions that Patient Orientation gives a projection (PS3.3 C.7.6.1.1.1)."""
    dataset = tags.dataset
    stated = values(tags.group("PatientOrientationInFrameSequence"), "PatientOrientation")
    letters = [str(each).strip().upper() for each in stated]
    if len(letters) != 2 or not all(each and set(each) <= DIRECTIONS.keys() for each in letters):
        return None
    main = DIRECTIONS[letters[0][0]] @ DIRECTIONS[letters[1][0]]
    if main or text(dataset, "AnatomicalOrientationType") == "QUADRUPED":
        return None
    # Each further letter is a lesser part of the direction. The angles are not stated.
    across, down = (
        np.array([DIRECTIONS[letter] / 2**rank for rank, letter in enumerate(each[:3])]).sum(axis=0)
        for each in letters
    )
    down = down - across * (across @ down) / (across @ across)
    between_rows, between_columns = frame_spacing(tags) or (pixel_aspect(dataset), 1.0)
    breast = {"R": 1, "L": -1}.get(laterality, 0) if text(dataset, "Modality") == "MG" else 0
    return geometry.projection_affine(
        across / np.linalg.norm(across) * between_columns,
        down / np.linalg.norm(down) * between_rows,
        breast=breast,
    )


def apertures(tags: FrameTags) -> tuple[Floats, ...]:
    """Return the polygons that the scan lies inside: collimator, shutter and ultrasound regions."""
    found = _shapes(tags.group("CollimatorShapeSequence"), COLLIMATOR)
    found += _shapes(tags.group("FrameDisplayShutterSequence"), SHUTTER)
    regions = [
        [number(each, edge) for edge in REGION_EDGES] for each in _picture_regions(tags.dataset)
    ]
    if len(boxes := np.array([box for box in regions if None not in box], float)):
        found.append(_rectangle(*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)))
    return tuple(found)


def _shapes(item: Dataset, keywords: tuple[str, ...]) -> list[Floats]:
    """Read shapes that are stated as (row, column), counted from 1 (PS3.3 C.7.6.11, C.8.7.3)."""
    if not (shapes := values(item, keywords[0])):
        return []
    edges = [value for edge in EDGES for value in numbers(item, keywords[1] + edge)]
    centre, radius, vertices = (numbers(item, keyword) for keyword in keywords[2:])
    found = []
    if "RECTANGULAR" in shapes and len(edges) == 4:
        found.append(_rectangle(*edges))
    if "CIRCULAR" in shapes and len(centre) == 2 and radius:
        angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        found.append(centre[::-1] + radius[0] * np.c_[np.cos(angles), np.sin(angles)])
    if "POLYGONAL" in shapes and len(vertices) >= 6 and len(vertices) % 2 == 0:
        found.append(np.reshape(vertices, (-1, 2))[:, ::-1])
    return [polygon - 1 for polygon in found]


def _rectangle(left: float, top: float, right: float, bottom: float) -> Floats:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def _picture_regions(dataset: Dataset) -> list[Dataset]:
    """Return an ultrasound's regions that show anatomy, and not a trace or a colour bar."""
    return [
        region
        for region in values(dataset, "SequenceOfUltrasoundRegions")
        if number(region, "RegionSpatialFormat") == TWO_D
        and (number(region, "RegionDataType") or 0) <= 2
    ]


def _magnification(dataset: Dataset) -> float:
    """Return how much larger than the patient the picture on the detector is (PS3.3 C.8.11.5)."""
    far, near = (number(dataset, f"DistanceSourceTo{end}") for end in ("Detector", "Patient"))
    factor = number(dataset, "EstimatedRadiographicMagnificationFactor")
    factor = factor or (far / near if far and near else 1.0)
    return factor if 1 <= factor <= 10 else 1.0


def _pair(item: Dataset, keyword: str) -> Spacing | None:
    pair = numbers(item, keyword)
    return (pair[0], pair[1]) if len(pair) == 2 and min(pair) > 0 else None
