import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from likecase import Archive
from likecase.errors import ArchiveError, EncoderError, QueryError
from likecase.features.image.encoder import DEFAULT
from likecase.store.index.table import table_of
from likecase.upkeep import reencode
from tests.features.backbones.models import write_onnx
from tests.ingest.contents import everything, picture
from tests.io.files import ct_slice, save

KILLED = """
import itertools, os, signal, sys
from likecase import Archive
from likecase.store.database import Database
from likecase.store.index.table import table_of
from likecase.upkeep import reencode

def execute(*arguments, real=Database.execute, count=itertools.count(1)):
    global executed
    if (executed := next(count)) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)

Database.execute, reencode.IMAGES_A_WRITE = execute, 4
Archive(sys.argv[2]).reencode(sys.argv[3])
print(executed)
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(write_onnx(tmp_path_factory.mktemp("model") / "model.onnx"))


@pytest.fixture(scope="module")
def scans(cases, tmp_path_factory):
    """The folder of the simulated scans, with a table of six patients."""
    folder = shutil.copytree(cases.parent, tmp_path_factory.mktemp("six") / "scans")
    lines = cases.read_text().splitlines()
    (folder / "cases.csv").write_text("\n".join(lines[:10] + lines[37:46]))
    return folder


@pytest.fixture(scope="module")
def worked_folder(scans):
    with Archive(scans.with_name("worked")) as archive:
        archive.add(scans / "cases.csv")
        archive.label([1, 2], {"grade": 3})
        archive.add_region(2, box=(20, 22, 50, 56), label="mine")
        archive.collections.save(archive.collections.create("teaching").id, 2, "rim")
        archive.learn("finding")
    return archive.path


@pytest.fixture
def worked(worked_folder, tmp_path):
    """An archive of those scans, with every kind of work in it."""
    with Archive(shutil.copytree(worked_folder, tmp_path / "worked")) as archive:
        yield archive


def reencode_a_copy(archive, copy, model, kill_at):
    command = [sys.executable, "-c", KILLED, str(kill_at), shutil.copytree(archive, copy), model]
    return subprocess.run(command, stdout=subprocess.PIPE)


@pytest.fixture(scope="module")
def whole_run(worked_folder, model):
    """The archive that a run makes if it is not killed, and the number of its SQL statements."""
    folder = worked_folder.with_name("whole")
    return folder, int(reencode_a_copy(worked_folder, folder, model, 0).stdout)


def work(archive):
    return (
        {image: archive.get(image).fields for image in archive.ids()},
        [(r.id, r.image, r.label, r.lesion, r.crop.tobytes()) for r in archive.regions()],
        [(case.id, case.details["note"]) for case in archive.collections.cases(1)],
        archive.history(),
    )


def test_another_encoder_keeps_all_work_and_gives_what_a_new_archive_would(
    worked, scans, model, tmp_path
):
    before, seen = work(worked), []
    with Archive(worked.path) as other:
        expected = [(hit.id, hit.distance) for hit in other.search(5)]

        def search_meanwhile(done, total):
            seen.append((done, total))
            assert [(hit.id, hit.distance) for hit in other.search(5)] == expected

        done = worked.reencode(model, on_progress=search_meanwhile)
        steps = 18 + 13  # With the regions.
        assert (done.images, done.missing, seen[-1]) == (18, [], (steps, steps))
        assert other.info().encoder == done.encoder != DEFAULT
        assert work(other) == before
        with Archive(tmp_path / "new", encoder=model) as new:
            new.add(scans / "cases.csv")
            query = other.original(5).pixels + 1
            found, fresh = ([(h.path, h.distance) for h in a.search(query)] for a in (other, new))
            assert found == fresh
        mine = other.regions(2)[-1]
        assert other.search(mine, method="region", per="image")[0].region.id == mine.id
        assert len(other.search(mine, learned="finding", k=3)) == 3
    assert (worked.learned("finding").stale, worked.check().ok) == (False, True)
    assert worked.reencode().images == worked.reencode(model).images == 0
    assert worked.reencode("default").encoder == DEFAULT
    assert [(hit.id, hit.distance) for hit in worked.search(5)] == expected


def test_an_image_without_its_original_stays_findable_and_is_reported(
    worked, scans, model, cli, tmp_path
):
    worked.check(moved=(scans, shutil.copytree(scans, tmp_path / "scans")))
    gone, changed = worked.get(2).path, worked.get(3).path
    aside, pixels = gone.rename(gone.with_suffix(".away")), worked.original(1).pixels
    shutil.copy(worked.get(1).path, changed)
    done = cli("reencode", "--encoder", model, "-a", worked.path)
    assert done.status == 1
    assert "no such file or folder; it is described from its thumbnail" in done.out
    assert "has changed since it was indexed; add it again; it is described" in done.out
    assert worked.search(2, per="image", k=18)[1].distance < 0.5
    assert {2, 3} <= {hit.id for hit in worked.search(pixels + 1, per="image", k=18)}
    assert worked.search(worked.regions(2)[-1], method="region")[0].id == 2

    aside.rename(gone)
    again = worked.reencode()
    assert (again.images, [problem.path for problem in again.missing]) == (1, [changed])
    assert (worked.reencode().images, len(worked), worked.check().damage) == (0, 18, [])


def test_headers_are_read_again_under_new_rules(empty, tmp_path, monkeypatch):
    empty.add(save(tmp_path / "a.dcm", ct_slice(AccessionNumber="0042")))
    empty.label(1, {"grade": 2})
    with empty.catalog.write():
        layers = empty.catalog.images.get(1).layers
        del layers["header"]["accession"]
        empty.catalog.filing.set_layers({1: layers})
    assert empty.reencode().images == 0
    monkeypatch.setattr(reencode, "REVISION", reencode.REVISION + 1)
    assert empty.reencode().images == 1
    assert empty.ids(where={"accession": "0042", "grade": 2}) == [1]


def test_an_archive_of_format_1_without_originals_keeps_its_descriptors(tmp_path, request):
    stored = request.config.rootpath / "tests/store/format-1-edited"
    with Archive(shutil.copytree(stored, tmp_path / "old")) as old:
        before = [(hit.id, hit.distance) for hit in old.search(old.region(18), learned="finding")]
        done = old.reencode()
        assert (done.images, len(done.missing)) == (0, 7)
        assert [(h.id, h.distance) for h in old.search(old.region(18), learned="finding")] == before


def test_what_changes_meanwhile_is_taken_along(worked, model, tmp_path):
    changes = [
        lambda: worked.add(picture(tmp_path / "late.png")),
        lambda: worked.remove(4),
        lambda: worked.add_region(1, box=(5, 5, 40, 40)),
    ]

    def change(*_):
        with pytest.raises(ArchiveError, match="by another program"):
            worked.reencode()
        while changes:
            changes.pop()()

    worked.reencode(model, on_progress=change)
    assert (len(worked), worked.check().damage) == (18, [])
    assert worked.search(19, per="image")[0].id == 19
    drawn = worked.regions(1)[-1]
    assert worked.search(drawn, method="region")[0].region.id == drawn.id


@pytest.mark.parametrize("seed", range(int(os.environ.get("LIKECASE_KILLS", "3"))))
def test_a_killed_run_leaves_a_sound_archive_and_resumes(
    worked, worked_folder, whole_run, model, tmp_path, seed
):
    folder, statements = whole_run
    moment = int(statements * (seed % 3 + np.random.default_rng(seed).uniform(0.4, 0.8)) / 3)
    ran = reencode_a_copy(worked_folder, tmp_path / "killed", model, moment)
    assert ran.returncode == -signal.SIGKILL
    with Archive(tmp_path / "killed") as killed, Archive(folder) as whole:
        assert (killed.check().ok, len(killed.search(1, learned="finding", k=3))) == (True, 3)
        assert killed.reencode(model).images < (18 if seed % 3 else 19)
        assert (everything(killed), work(killed)) == (everything(whole), work(worked))


def test_an_unfit_encoder_changes_nothing(worked, empty):
    with pytest.raises(EncoderError, match="there is no encoder"):
        worked.reencode("nothing")
    assert (worked.info().encoder, worked.reencode().images) == (DEFAULT, 0)
    empty.add_vectors(np.eye(2), {"path": ["/a", "/b"]})
    with pytest.raises(EncoderError, match="made elsewhere"):
        empty.reencode("default")


def test_an_older_archive_gains_places_close_ups_and_measurements_in_the_same_room(worked):
    def answers():
        hits = worked.search(worked.region(1), method="locate", where={"modality": ["CT", "MR"]})
        return [(hit.id, hit.box, round(hit.distance, 3)) for hit in hits], work(worked)

    expected, db = answers(), worked.catalog.db
    with worked.catalog.write():
        for table in (table_of(1, "places"), table_of(1, "close_up"), "measurements"):
            db.execute(f"DELETE FROM {table}")
        db.execute(f"UPDATE {table_of(1, 'image')} SET revision = 1")
        db.count("image_removals")
        db.count("region_removals")
    assert len(answers()[0]) == len(expected[0])
    with pytest.raises(QueryError, match="regions have not been measured; run `likecase reencode`"):
        worked.ids(where={"size_mm": (0, 500)})
    worked.reencode()
    assert answers() == expected
    assert len(worked.regions(where={"size_mm": (0, 500)})) == len(worked.regions())
    assert db.value("PRAGMA freelist_count") == 0
