"""Which shard a file goes to."""

from collections import Counter
from pathlib import Path

from likecase.errors import UnavailableError
from likecase.federation.sharding import ShardKey, shard_key_of, shard_of
from likecase.records import TableRow
from likecase.workers.jobs import Job, JobRow
from tests.ingest.test_reports import structured
from tests.io import files

MANY = 10**9


def dealt(path, owner, *, patient=None, as_series=None, count=MANY):
    rows = (JobRow(TableRow(path, {"patient": patient}), Path("t.csv")),) if patient else ()
    return shard_of(Job(path, "", 0, rows=rows), owner, count, as_series=as_series)


def test_a_file_is_known_by_its_patient_or_else_its_study(empty, tmp_path):
    def owner(name, content):
        return shard_key_of(empty.workers, files.save(tmp_path / name, content))

    assert owner("a.dcm", files.ct_slice()) == owner("sr.dcm", structured()) == ShardKey("007")
    assert owner("a.zip", files.zip_bytes({"a": files.dicom_bytes(files.ct_slice())})).key == "007"
    first, second, other = (
        owner("b.dcm", files.ct_slice(index, PatientID="Anonymous", StudyInstanceUID=study))
        for index, study in enumerate(["1.1", "1.1", "1.2"])
    )
    assert first == second != other
    assert owner("a.png", files.picture_bytes(files.noise())) == ShardKey(is_picture=True)
    assert owner("damaged.dcm", b"no image") == ShardKey()
    assert isinstance(shard_key_of(empty.workers, tmp_path / "gone.dcm"), UnavailableError)
    study = "https://localhost/dicom-web/studies/1.2"
    assert shard_key_of(empty.workers, f"{study}/series/3/instances/4") == ShardKey(study)


def test_the_header_comes_before_a_table_and_numbered_pictures_stay_together(tmp_path):
    first, second, picture = tmp_path / "1.png", tmp_path / "2.png", ShardKey(is_picture=True)
    assert dealt(first, ShardKey("P"), patient="Q") == dealt(second, picture, patient="P")
    assert dealt(first, picture) == dealt(second, picture)
    assert dealt(first, picture, as_series=False) != dealt(second, picture, as_series=False)
    assert dealt(tmp_path / "1.nii", ShardKey()) != dealt(tmp_path / "2.nii", ShardKey())


def test_patients_are_spread_evenly_and_as_stored_shards_expect():
    counts = Counter(dealt(Path("a"), ShardKey(f"P{number}"), count=8) for number in range(4000))
    assert (len(counts), min(counts.values()) > 440) == (8, True)
    assert dealt(Path("a"), ShardKey("007")) == 936697017
