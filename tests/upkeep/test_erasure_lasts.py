import numpy as np

from likecase import Archive
from likecase.ingest.admission import ERASED
from tests.ingest.contents import hits, picture, table
from tests.ingest.test_reports import structured
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, save, zip_bytes
from tests.store.vectors import bytes_in


def patients(archive):
    return sorted(str(hit.fields.get("patient")) for hit in hits(archive))


def test_a_patient_stays_out_under_every_id_until_readmitted(empty, tmp_path, cli):
    scans, theirs = tmp_path / "scans", {"PatientID": "MRN417"}
    slices = [ct_slice(index, **theirs) for index in range(files.SLICES)]
    save(scans / "MRN417/1.dcm", slices[0])
    save(scans / "MRN417/report.dcm", structured(**theirs))
    save(scans / "MRN417/seg.dcm", files.segmentation(slices, files.label_volume()))
    both = {"MRN417.dcm": ct_slice(1, **theirs), "other.dcm": ct_slice(2, PatientID="MRN999")}
    save(scans / "both.zip", zip_bytes({name: dicom_bytes(each) for name, each in both.items()}))
    picture(scans / "photo.png", 1)
    rows = "path,patient", "scans/MRN417/1.dcm,S417", "scans/photo.png,S417"
    cases = table(tmp_path / "cases.csv", *rows)
    empty.add(scans, cases)
    assert "1 patient will stay out" in cli("remove", "-w", "patient=S417", "-a", empty.path).out

    # New images come by the header's id, by the table's, and by a table without paths.
    save(scans / "MRN417/2.dcm", slices[3])
    picture(tmp_path / "later.png", 2)
    save(scans / "unnamed.dcm", ct_slice(4, PatientID="", AccessionNumber="ACC417"))
    later = table(tmp_path / "later.csv", "path,patient", "later.png,S417")
    keyed = table(tmp_path / "keyed.csv", "accession,patient,note", "ACC417,S417,biopsy of S417")
    for sources in ((scans, keyed, later), (scans, cases), (scans,)):
        report = empty.add(*sources)
        assert (report.added, patients(empty)) == (0, ["MRN999"])
        assert (scans / "MRN417/1.dcm", ERASED) in report.skipped
        held = bytes_in(empty.path).upper()
        assert [each for each in (b"MRN417", b"S417", b"ACC417") if each in held] == []
    progress = []
    empty.add(scans, on_progress=lambda now: progress.append(now.total))
    assert not any(progress)  # Their files are not read each time.

    assert cli("readmit", "MRN999", "-a", empty.path).status == 1
    assert cli("readmit", "MRN417", "-a", empty.path).status == 0
    assert (empty.add(scans, cases, later).added, empty.readmit("S417")) == (6, False)
    assert [entry.what for entry in empty.catalog.log.entries(action="change")] == ["readmit"]


def test_a_table_cannot_hand_a_stored_image_to_an_erased_patient(empty, tmp_path):
    picture(tmp_path / "1.png", 1), picture(tmp_path / "2.png", 2)
    empty.add(table(tmp_path / "a.csv", "path,patient", "1.png,S417"), tmp_path / "2.png")
    empty.remove(where={"patient": "S417"})
    [problem] = empty.add(table(tmp_path / "b.csv", "path,patient", "2.png,S417")).failed
    assert ("to an erased patient" in problem.reason, patients(empty)) == (True, ["None"])


def test_syncing_leaves_out_what_was_removed_and_adding_brings_it_back(empty, tmp_path):
    scans = files.save_series(tmp_path / "scans", map(ct_slice, range(2)))
    empty.add(scans)
    empty.remove(1, where={"patient": "007"})
    assert (empty.add(scans, sync=True).added, empty.add(scans).added) == (0, 1)


def test_only_an_id_alone_erases_and_issuers_are_told_apart(empty, tmp_path):
    def add(archive, *ids):
        names, issuers = zip(*ids, strict=True)
        columns = {"path": [f"/{n}{i}" for n, i in ids], "patient": names, "issuer": issuers}
        vectors = np.random.default_rng(0).normal(size=(len(ids), 8))
        return archive.add_vectors(vectors, columns | {"site": ["a"] * len(ids)})

    add(empty, ("1", "north"), ("2", "north"), ("3", "north"), ("3", "south"), ("4", "north"))
    empty.remove(where={"patient": ["1", "yet to come"]})
    empty.remove(where={"patient": "2", "site": "a"})
    empty.remove(where={"patient": "3", "issuer": "south"})
    assert len(empty.catalog.exclusions) == 3
    with Archive(empty.backup(tmp_path / "backup")) as restored:
        out = ("1", "north"), ("1", ""), ("yet to come", "east"), ("3", "south")
        report = add(restored, *out, ("1", "south"), ("2", "north"), ("3", "east"))
        assert (report.added, len(report.skipped), report.unchanged) == (3, 4, 0)
    assert (empty.readmit("3", issuer="north"), empty.readmit("3")) == (False, True)
