import csv
import os
import stat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive, Query
from likecase.errors import QueryError
from likecase.io.table import read_table
from likecase.upkeep import export as exporting
from tests.ingest.contents import all_bytes, everything, hits
from tests.io import files
from tests.io.files import noise, picture_bytes

AWKWARD = [
    *("12", 12, 2.0, 1e-7, -3, "007", "1,200", "1.10", "NA", "01/02/2024", "2024-03-14"),
    *("=1+1", "@a", "-", "'x", "'12", " padded ", 'a "b", c\r\nd', "Łódź 肺"),
]


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def lesions(archive):
    found = {}
    for region in archive.regions():
        hit = archive.get(region.image)
        found.setdefault(region.lesion, set()).add((hit.path, hit.frame, region.label, region.box))
    return sorted(sorted(map(str, lesion)) for lesion in found.values())


def test_add_reads_an_export_back_without_loss(empty, tmp_path):
    scans = tmp_path / "scans"
    labels = files.label_volume()
    labels[0, 2:8, 4:10] = 2  # Another structure, though it lies over the first.
    files.save(scans / "volume.nii", files.nifti_bytes(noise(5, 18, 22)))
    files.save(scans / "labels.nii", files.nifti_bytes(labels))
    files.save(scans / "long.tif", files.tiff_bytes(noise(6, 18, 22, seed=1)))
    files.save(scans / "ct.zip", files.samples()["series.zip"])
    for seed, name in enumerate([b"caf\xe9.png", b"back\\slash.png", b"=sum .png "]):
        files.save(scans / "odd" / os.fsdecode(name), picture_bytes(noise(seed=seed)))
    rows = b"path,frame,mask\nvolume.nii,,labels.nii\nlong.tif,4,\nct.zip,,\nodd,,\n"
    assert empty.add(files.save(scans / "cases.csv", rows)).added == 11
    ids = empty.ids()
    for index, value in enumerate(AWKWARD):
        empty.label(ids[index % 10], {f"mixed {index // 10}": value})
    empty.label(ids[0], {"patient": "0012", "id": 5})
    apart = np.zeros((18, 22), bool)
    apart[:3, :3] = apart[-3:, -3:] = True
    empty.add_region(ids[0], mask=apart, label="=both")
    empty.add_region(ids[0], box=(1, 1, 9, 9), label="12")
    empty.add_region(ids[0], box=(0, 0, 22, 18))

    table = empty.export(tmp_path / "out")
    with Archive(tmp_path / "copy") as copy:
        report = copy.add(table)
        assert (report.failed, report.skipped, report.regions) == ([], [], 8)
        assert everything(copy) == everything(empty)
        assert lesions(copy) == lesions(empty)
        assert copy.add(table).regions == 0
    assert (empty.add(table).regions, len(empty.regions())) == (0, 8)
    assert b"Surname" not in all_bytes(table.parent)


def test_automatic_regions_stay_automatic(archive, tmp_path):
    series = archive.series(archive.regions()[0].image)
    archive.label(series, {"chosen": "yes"})
    archive.segment(series)
    with Archive(tmp_path / "copy") as copy:
        copy.add(archive.export(tmp_path / "out", where={"chosen": "yes"}))
        assert {region.origin for region in copy.regions()} == {"imported", "automatic"}
        assert everything(copy).items() <= everything(archive).items()


VALUES = st.one_of(
    st.sampled_from(AWKWARD),
    st.text("0123456789.,-+e/' NA\n\"", min_size=1, max_size=8),
    st.text(st.characters(codec="utf-8", exclude_categories=["C"]), min_size=1),
    st.integers(-(10**15) + 1, 10**15 - 1),
    st.floats(-1e18, 1e18),
)


@given(st.lists(VALUES, min_size=1, max_size=6))
def test_any_column_keeps_its_values_and_runs_no_formula(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("column")
    with Archive(folder / "archive") as archive:
        paths = [f"/{index}" for index in range(len(values))]
        archive.add_vectors(np.eye(len(values)), {"path": paths, "note": values})
        table = archive.export(folder / "out")
    assert [repr(case.fields["note"]) for case in read_table(table)] == list(map(repr, values))
    for file in (table, table.with_name("images.csv")):
        for row, value in zip(rows_of(file), values, strict=True):
            assert not (isinstance(value, str) and row["note"].startswith(tuple("=+-@\t\r")))


def test_csv_and_parquet_hold_the_stored_vectors(archive, tmp_path, monkeypatch):
    parquet = pytest.importorskip("pyarrow.parquet")
    monkeypatch.setattr(exporting, "BATCH", 25)
    ids = archive.ids()
    archive.label(ids[-1], {"id": "x", "size": 3, "grade": 2})
    archive.label(ids[-2], {"size": 2.5, "grade": "II"})
    vectors = archive.catalog.image_vectors.fetch(ids)

    rows = rows_of(archive.export(tmp_path / "csv").with_name("images.csv"))
    assert [int(row["id"]) for row in rows] == ids
    written = [[row[f"vector_{axis}"] for axis in range(vectors.shape[1])] for row in rows]
    assert np.array_equal(np.array(written, np.float32), vectors)

    table = archive.export(tmp_path / "parquet", parquet=True)
    columns = parquet.read_table(table.with_name("images.parquet")).to_pydict()
    assert np.array_equal(np.array(columns["vector"], np.float32), vectors)
    assert columns["path"] == [str(archive.get(image).path) for image in ids]
    assert columns["age"] == [archive.get(image).fields["age"] for image in ids]
    assert [columns[name][-3:] for name in ("field_id", "size", "grade")] == [
        [None, None, "x"],
        [None, 2.5, 3.0],
        [None, "II", "2"],
    ]


def test_the_command_writes_private_files_of_what_passes_the_filter(archive, cli, tmp_path):
    out = tmp_path / "out"
    assert cli("export", out, "--archive", archive.path, "--where", "modality=MR").status == 0
    wanted = {str(hit.path) for hit in hits(archive) if hit.fields["modality"] == "MR"}
    assert {row["path"] for row in rows_of(out / "cases.csv")} == wanted
    assert any((out / "masks").iterdir())
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [out, *out.rglob("*")])


def test_an_export_overwrites_nothing(archive, empty, tmp_path):
    kept = files.save(tmp_path / "out" / "cases.csv", b"mine")
    for target in (kept, kept.parent):
        with pytest.raises(QueryError, match="needs a new or empty folder"):
            archive.export(target)
    assert kept.read_bytes() == b"mine"
    with pytest.raises(QueryError, match="no images to export"):
        empty.export(tmp_path / "other")


def test_an_interrupted_export_leaves_no_half(archive, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(exporting, "write_region", interrupt)
    with pytest.raises(KeyboardInterrupt):
        archive.export(tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_collections_notes_classes_and_synonyms_add_back(archive, empty, tmp_path):
    (tmp_path / "classes.txt").write_text("limb/hand/fracture\n")
    (tmp_path / "synonyms.txt").write_text("boxer fracture, fifth metacarpal neck fracture\n")
    archive.load_hierarchy(tmp_path / "classes.txt")
    archive.load_synonyms(tmp_path / "synonyms.txt")
    archive.label(2, {"report": "IMPRESSION:\nA boxer's fracture.", "wanted": 1})
    archive.label(9, {"wanted": 1})
    for name, image, note in (("=one", 9, "a\r\nb, 'c'"), ("=one", 2, ""), ("two", 30, "other")):
        archive.collections.save(archive.collections.create(name).id, image, note)
    folder = archive.export(tmp_path / "out", where={"wanted": 1}).parent

    def saved(source):
        return [(hit.path, hit.details["note"]) for hit in source.collections.cases(1)]

    assert empty.add(folder).failed == []
    assert [each.name for each in empty.collections.all()] == ["=one"]
    assert (saved(empty), list(empty.hierarchy)) == (saved(archive), list(archive.hierarchy))
    assert len(empty.search(Query(text="fifth metacarpal neck fracture"))) == 1
    empty.collections.discard(1, empty.collections.cases(1)[0].id)
    assert (empty.add(folder / "cases.csv").failed, saved(empty)) == ([], saved(archive)[1:])
    (folder / "curation.json").write_text('{"collections": 1}')
    assert "collections" in empty.add(folder).failed[0].reason
