"""An archive of simulated patients, for trying likecase without any data."""

from pathlib import Path

from likecase.archive import Archive
from likecase.errors import ArchiveError
from likecase.evaluation.simulation import write_collection


def build_demo(archive: Archive, *, patients: int, slices: int, seed: int = 0) -> Path:
    """Add and segment simulated scans, and return the folder beside the archive that holds them."""
    folder = archive.path.with_name(f"{archive.path.stem}-simulated")
    if len(archive.ids(folder)) < len(archive):
        raise ArchiveError(
            f"{archive.path} holds other scans, which simulated ones must not be mixed with; "
            "give the demo its own --archive"
        )
    table = folder / "cases.csv"
    if table.exists() and not table.read_bytes().partition(b"\n")[0].strip().endswith(b"simulated"):
        raise ArchiveError(f"{table} is not the demo's; give the demo another --archive")
    report = archive.add(write_collection(folder, patients=patients, seed=seed, slices=slices))
    if problems := report.failed or archive.segment().failed:
        raise ArchiveError(f"{problems[0].path}: {problems[0].reason}")
    return folder
