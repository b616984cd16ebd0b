"""Cut a received object down to its pixels and the tags that are read from it."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset, FileMetaDataset, config, uid
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import DataElement

from likecase.errors import ContoursError, NotAnImageError
from likecase.io.dicom import mosaic, suv
from likecase.io.dicom.dataset import (
    PIXEL_KEYWORDS,
    check_image,
    frame_count,
    parse_dataset,
    text,
    values,
)
from likecase.io.dicom.fields import TYPED, object_fields
from likecase.io.dicom.pixels import stored_frames
from likecase.io.dicom.placing import EDGES, REGION_EDGES
from likecase.io.entry import Entry
from likecase.io.identifying import identifying
from likecase.io.reports import CONTEXT, STRUCTURED, is_dose_report
from likecase.patient_ids import PatientId

SUBJECT = """
    SpecificCharacterSet SOPClassUID SOPInstanceUID StudyInstanceUID SeriesInstanceUID
    FrameOfReferenceUID SeriesNumber InstanceNumber PatientID IssuerOfPatientID PatientSex
    PatientAge AccessionNumber StudyDate BurnedInAnnotation
"""
FIELDS = """
    Modality ImageType BodyPartExamined ImageLaterality Laterality FrameLaterality ViewPosition
    ViewCodeSequence FrameAnatomySequence AnatomicRegionSequence CodeValue CodeMeaning
    ScanningSequence PulseSequenceName ConvolutionKernel Manufacturer ManufacturerModelName
    MREchoSequence EffectiveEchoTime EchoTime EchoNumbers MRTimingAndRelatedParametersSequence
    RepetitionTime MagneticFieldStrength CTXRayDetailsSequence KVP
"""
PIXELS = """
    PixelData FloatPixelData DoubleFloatPixelData Rows Columns NumberOfFrames SamplesPerPixel
    PhotometricInterpretation PlanarConfiguration BitsAllocated BitsStored HighBit
    PixelRepresentation PixelPresentation PixelPaddingValue PixelPaddingRangeLimit
    PixelValueTransformationSequence RescaleSlope RescaleIntercept RescaleType
    ModalityLUTSequence LUTDescriptor LUTData
"""
PLACE = """
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence PixelMeasuresSequence
    PixelSpacing PixelSpacingCalibrationType ImagerPixelSpacing NominalScannedPixelSpacing
    PixelAspectRatio FramePixelDataPropertiesSequence DistanceSourceToDetector
    DistanceSourceToPatient EstimatedRadiographicMagnificationFactor SliceThickness
    SpacingBetweenSlices SliceVector GridFrameOffsetVector DetectorInformationSequence
    PlaneOrientationSequence ImageOrientationPatient PlanePositionSequence ImagePositionPatient
    PatientOrientationInFrameSequence PatientOrientation AnatomicalOrientationType
    CollimatorShapeSequence CollimatorShape CenterOfCircularCollimator RadiusOfCircularCollimator
    VerticesOfThePolygonalCollimator FrameDisplayShutterSequence ShutterShape
    CenterOfCircularShutter RadiusOfCircularShutter VerticesOfThePolygonalShutter
    SequenceOfUltrasoundRegions RegionSpatialFormat RegionDataType PhysicalDeltaX PhysicalDeltaY
    PhysicalUnitsXDirection PhysicalUnitsYDirection
"""
OUTLINES = """
    SegmentSequence SegmentNumber SegmentLabel SegmentationType MaximumFractionalValue
    SegmentIdentificationSequence ReferencedSegmentNumber DerivationImageSequence
    SourceImageSequence ReferencedSeriesSequence ReferencedInstanceSequence
    ReferencedSOPInstanceUID ReferencedFrameNumber StructureSetROISequence ROINumber ROIName
    ROIContourSequence ReferencedROINumber ContourSequence ContourGeometricType ContourData
    ContourImageSequence ReferencedFrameOfReferenceSequence ReferencedFrameOfReferenceUID
    RTReferencedStudySequence RTReferencedSeriesSequence
"""
REPORTS = """
    ContentSequence RelationshipType ValueType ConceptNameCodeSequence ConceptCodeSequence TextValue
    MeasuredValueSequence NumericValue MeasurementUnitsCodeSequence
"""
UPTAKE = """
    Units SUVType PatientWeight PatientSize DecayCorrection RadiopharmaceuticalInformationSequence
    RadionuclideTotalDose RadionuclideHalfLife RadiopharmaceuticalStartTime
    RadiopharmaceuticalStartDateTime SeriesDate SeriesTime AcquisitionDate AcquisitionTime
    ActualFrameDuration FrameReferenceTime
"""
"""Kept of PET alone."""
FREE_TEXT = (*TYPED.values(), "CodeMeaning", "SegmentLabel", "ROIName", "TextValue")
"""What may have had a name typed into it."""
PALETTES = [
    f"{packing}{colour}PaletteColorLookupTable{part}"
    for packing, part in (("", "Descriptor"), ("", "Data"), ("Segmented", "Data"))
    for colour in ("Red", "Green", "Blue", "Alpha")
]
KEPT = {
    *f"{SUBJECT} {FIELDS} {PIXELS} {PLACE} {OUTLINES} {REPORTS}".split(),
    *(FREE_TEXT + tuple(PALETTES + REGION_EDGES)),
    *(shape + edge for shape in ("Collimator", "Shutter") for edge in EDGES),
}
KEPT_TAGS = frozenset(filter(None, map(tag_for_keyword, KEPT)))
UPTAKE_TAGS = frozenset(filter(None, map(tag_for_keyword, UPTAKE.split())))


class Reduced(NamedTuple):
    """What is kept of a received object."""

    content: bytes
    """A DICOM file."""
    study: str
    instance: str
    """These two are UIDs."""
    patient: PatientId | None


def reduced(content: bytes, origin: str) -> Reduced | None:
    """Return what is kept of a DICOM file; None if it holds no image, outlines or report.

    The names and the birth date go, once they have been taken out of free text and have given the
    age. The pixel data stays byte for byte. Raises ReadError, naming `origin`, if it is damaged.
    """
    entry = Entry(origin)
    with entry.guard():
        dataset = parse_dataset(content)
        if not _is_of_use(dataset, entry):
            return None
        fields = object_fields(dataset)
        if "age" in fields:
            dataset.PatientAge = f"{min(int(fields['age']), 999):03}Y"
        scrub = identifying(dataset).scrub
        typed = [(each, str(each.value or "")) for each in _pruned(dataset, _wanted(dataset))]
        changed = [(each, scrub(said)) for each, said in typed if scrub(said) != said]
        if not all(plain.isascii() for _, plain in changed):
            dataset.decode()  # Scrubbed text may hold characters that its first encoding lacks.
            dataset.SpecificCharacterSet = "ISO_IR 192"
        for element, plain in changed:
            element.validation_mode, element.value = config.IGNORE, plain
        uids = text(dataset, "StudyInstanceUID"), text(dataset, "SOPInstanceUID")
        if not uids[1]:
            raise ValueError("it has no SOP Instance UID")
        return Reduced(_as_file(dataset), *uids, PatientId.of(fields))


def has_pixels_of(path: Path, content: bytes) -> bool:
    """Tell whether a kept file and a new one hold the same pixels, however they are encoded."""
    with Entry(path).guard():
        old, new = parse_dataset(path.read_bytes()), parse_dataset(content)
        if all(old.get(keyword) == new.get(keyword) for keyword in PIXEL_KEYWORDS):
            return True
        if not ("Rows" in old and "Rows" in new and frame_count(old) == frame_count(new)):
            return False
        before, after = stored_frames(old), stored_frames(new)
        return all(np.array_equal(before(index), after(index)) for index in range(frame_count(old)))


def _is_of_use(dataset: Dataset, entry: Entry) -> bool:
    try:
        check_image(dataset, entry)
    except ContoursError:
        return True
    except NotAnImageError as error:
        return bool(STRUCTURED.search(error.reason)) and not is_dose_report(dataset)
    stored_frames(dataset)
    return True


def _wanted(dataset: Dataset) -> frozenset[int]:
    if text(dataset, "Modality") == "PT":
        maker = text(dataset, "Manufacturer").upper()
        private = [tag for name, tag in suv.SCAN_TIME.items() if maker.startswith(name)]
        private += [suv.PHILIPS_SUV_SCALE, suv.PHILIPS_ACTIVITY_SCALE] * ("PHILIPS" in maker)
        return KEPT_TAGS | UPTAKE_TAGS | _with_creators(private)
    if mosaic.is_mosaic(dataset):
        return KEPT_TAGS | _with_creators(mosaic.private_tags(dataset))
    return KEPT_TAGS


def _with_creators(private: list[int]) -> set[int]:
    """Add the elements that say whose private elements these are (PS3.5 7.8.1)."""
    return {*private, *(tag & 0xFFFF0000 | tag >> 8 & 0xFF for tag in private)}


def _pruned(item: Dataset, wanted: frozenset[int]) -> list[DataElement]:
    """Delete what is not wanted, at every depth, and return the elements of free text."""
    typed = []
    for tag in list(item.keys()):
        if tag not in wanted:
            del item[tag]
    for keyword in item.dir():
        if keyword in FREE_TEXT:
            typed.append(item[keyword])
        elif "Sequence" in keyword and item[keyword].VR == "SQ":
            inner = [e for e in values(item, keyword) if text(e, "RelationshipType") not in CONTEXT]
            item[keyword].value = inner
            typed += [element for each in inner for element in _pruned(each, wanted)]
    return typed


def _as_file(dataset: Dataset) -> bytes:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        syntax = uid.ExplicitVRLittleEndian
    meta = FileMetaDataset()
    meta.FileMetaInformationGroupLength, meta.FileMetaInformationVersion = 0, b"\0\1"
    meta.MediaStorageSOPClassUID = dataset.get("SOPClassUID")
    meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    meta.TransferSyntaxUID, meta.ImplementationClassUID = syntax, uid.PYDICOM_IMPLEMENTATION_UID
    dataset.preamble, dataset.file_meta = bytes(128), meta
    file = BytesIO()
    # Forced, since pydicom writes only the transfer syntaxes that it knows.
    dataset.save_as(
        file,
        implicit_vr=syntax == uid.ImplicitVRLittleEndian,
        little_endian=syntax != uid.ExplicitVRBigEndian,
        force_encoding=True,
    )
    return file.getvalue()
