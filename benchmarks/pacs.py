"""Adding from a local Orthanc, over DICOMweb and by C-GET, beside adding the same files from disk.

It needs Debian's orthanc and orthanc-dicomweb, and a C compiler.
"""

import argparse
import os
import resource
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.processes import LIKECASE, run
from likecase import Archive
from likecase.evaluation.simulation import simulate_patient, write_series
from tests.ingest.servers import PASSWORD, USER, Orthanc


def processor_seconds(orthanc: Orthanc) -> float:
    """Return the time that the finished commands and the PACS have taken so far."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime + orthanc.processor_seconds()


def compare(orthanc: Orthanc, scans: Path, images: int, repeats: int) -> None:
    sources = {"disk": scans, "DICOMweb": orthanc.url, "C-GET": orthanc.dicom_url}
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in sources}
    for _ in range(repeats):  # In turns, so that a slow spell of the machine hits all alike.
        for name, source in sources.items():
            with TemporaryDirectory(dir=scans.parent) as archive:
                before = processor_seconds(orthanc)
                seconds = run(*LIKECASE, "add", source, "--archive", archive).seconds
                costs[name].append((seconds, processor_seconds(orthanc) - before))
    medians = {name: list(map(median, zip(*own, strict=True))) for name, own in costs.items()}
    for name, (seconds, processor) in medians.items():
        print(
            f"{name}: {images / seconds:.1f} images/s, {medians['disk'][0] / seconds:.0%} of the "
            f"rate from disk; {processor:.1f} processor seconds, with the PACS's"
        )


def count_requests(orthanc: Orthanc, folder: Path) -> None:
    with orthanc.through() as (url, asked), Archive(folder) as archive:
        for name in ("the first round", "a round with nothing new"):
            asked.clear()
            archive.add(url, sync=True)
            print(f"{name}: {len(asked)} requests")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--studies", type=int, default=30)
    options.add_argument("--slices", type=int, default=50)
    options.add_argument("--repeats", type=int, default=3)
    given = options.parse_args()
    with TemporaryDirectory() as name:
        scratch, orthanc = Path(name), Orthanc(Path(name))
        credentials = {"URL": orthanc.url, "USER": USER, "PASSWORD": PASSWORD}
        os.environ.update({f"LIKECASE_PACS_{key}": value for key, value in credentials.items()})
        orthanc.start()
        try:
            for number in range(given.studies):
                scan = simulate_patient(number, slices=given.slices, size=512)
                files = write_series(scan, scratch / "scans" / str(number))
                orthanc.store(*(file.read_bytes() for file in files))
            images = given.studies * given.slices
            print(f"{given.studies} studies, {images:,} images of 512 x 512")
            count_requests(orthanc, scratch / "counted")  # It also warms the disk's cache.
            compare(orthanc, scratch / "scans", images, given.repeats)
        finally:
            orthanc.kill()


if __name__ == "__main__":
    main()
