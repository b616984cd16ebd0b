import json
import shutil

import nibabel
import numpy as np
import pytest

import likecase
from likecase import Archive, Query
from likecase.errors import QueryError
from likecase.evaluation.simulation import simulate_patient
from tests.features.series.test_alignment import anatomy
from tests.io.files import ct_slice, noise, save_series


def write_volume(path, slices, *, step=3.0):
    """Write ([time,] slices, rows, columns) so that it is read back as it is."""
    nibabel.save(nibabel.Nifti1Image(slices.T, np.diag([-1, -1, step, 1])), path)
    return path


def pairs(hit):
    return [(ours, theirs) for ours, _, theirs in hit.details["slices"]]


@pytest.fixture(scope="module")
def scan():
    return simulate_patient(1, seed=3, slices=16, size=96)


@pytest.fixture(scope="module")
def volumes(scan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    other = simulate_patient(13, seed=3, slices=12, size=96).pixels
    with Archive(folder / "archive") as archive:
        archive.add(write_volume(folder / "own.nii", scan.pixels))
        archive.add(write_volume(folder / "other.nii", other))
        yield archive


@pytest.fixture
def vectors(empty):
    """Forty series of 30 slices, ever less like the first. Each patient has two."""
    drifts = [anatomy(30) + 0.03 * n * anatomy(30, seed=n) for n in range(40)]
    numbers = np.repeat(range(40), 30).tolist()
    fields = {
        "path": [f"/scans/{n}.nii" for n in numbers],
        "patient": [n // 2 for n in numbers],
        "level": list(range(30)) * 40,
    }
    empty.add_vectors(np.concatenate(drifts), fields)
    return empty


def test_part_of_a_volume_is_found_at_its_slices(volumes, scan, tmp_path):
    own, other = volumes.search_series(write_volume(tmp_path / "part.nii", scan.pixels[5:11]))
    assert (own.path.name, own.exact, own.distance) == ("own.nii", True, 0)
    assert own.details["summary"] == "slices 5 to 10"
    ids = [each.id for each in volumes.series(own.id)]
    assert own.details["slices"] == [[n, ids[5 + n], 5 + n] for n in range(6)]
    assert 5 <= own.frame <= 10
    assert own.thumbnail
    assert (other.exact, other.distance > 0.02) == (False, True)


def test_a_noisy_reversed_array_at_another_spacing_is_found(volumes, scan):
    slices = scan.pixels[14:1:-2]
    hit = volumes.search_series(slices + np.random.default_rng(0).normal(0, 2, slices.shape))[0]
    assert (hit.path.name, hit.exact) == ("own.nii", False)
    assert np.abs(np.subtract(pairs(hit), list(enumerate(range(14, 1, -2))))).max() <= 1


def test_a_dicom_folder_finds_its_nifti_and_its_localiser_is_dropped(volumes, scan, tmp_path):
    files = [ct_slice(n, scan.pixels[n]) for n in range(3, 9)]
    scout = ct_slice(50, noise(64, 64), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    folder = save_series(tmp_path / "dicom", [scout, *files])
    hit = volumes.search_series(folder)[0]
    assert (hit.path.name, hit.exact, len(pairs(hit))) == ("own.nii", True, 6)
    read = likecase.read(folder)
    assert all(np.array_equal(read[ours].pixels, scan.pixels[n]) for ours, n in pairs(hit))


def test_a_longer_query_says_how_much_of_it_is_covered(volumes, scan, empty, tmp_path):
    empty.add(write_volume(tmp_path / "part.nii", scan.pixels[5:11]))
    [hit] = empty.search_series(volumes.path.parent / "own.nii")
    assert pairs(hit) == [(5 + n, n) for n in range(6)]
    assert (hit.exact, hit.details["summary"]) == (False, "slices 0 to 5, for 6 of the query's 16")


def test_time_points_find_their_own(scan, empty, tmp_path):
    times = np.stack([scan.pixels[4:8], np.roll(scan.pixels[4:8], 9, axis=2) // 2])
    empty.add(write_volume(tmp_path / "4d.nii", times))
    [hit] = empty.search_series(write_volume(tmp_path / "late.nii", times[1] + 1))
    assert pairs(hit) == [(n, 4 + n) for n in range(4)]
    [whole] = empty.search_series(hit.id)
    assert pairs(whole) == [(n, n) for n in range(8)]


def test_a_mask_leads_to_the_lesion(volumes, scan, tmp_path):
    lesion = scan.lesion & (np.arange(16) >= 12)[:, None, None]
    mask = write_volume(tmp_path / "mask.nii", lesion.astype(np.uint8))
    own, other = volumes.search_series(
        Query(write_volume(tmp_path / "again.nii", scan.pixels + 1), mask=mask)
    )
    assert (own.path.name, own.frame >= 12, len(pairs(own))) == ("own.nii", True, 16)
    x0, y0, x1, y1 = own.box
    assert scan.lesion[own.frame, y0:y1, x0:x1].any()
    assert other.box


def test_a_mask_is_compared_with_stored_outlines(archive):
    region = archive.regions()[0]
    slices = archive.series(region.image)
    mask = np.stack([region.mask & (each.id == region.image) for each in slices])
    hits = archive.search_series(Query(region.image, mask=mask), k=3, other_patients=True)
    assert (hits[0].region.image, hits[0].box) == (hits[0].id, hits[0].region.box)
    assert hits[0].fields["class"] == slices[0].fields["class"]


def test_a_stored_series_of_vectors_ranks_all_others(vectors):
    hits = vectors.search_series(7, k=len(vectors))
    assert [hit.path.name for hit in hits[:4]] == [f"{n}.nii" for n in range(4)]
    assert [hit.exact for hit in hits] == [True] + [False] * 39
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
    assert pairs(hits[1]) == [(n, n) for n in range(30)]
    assert [hit.id for hit in vectors.search_series(7)] == [hit.id for hit in hits[:10]]
    within = vectors.search_series(7, threshold=hits[24].distance)
    assert [hit.id for hit in within] == [hit.id for hit in hits[:25]]


def test_filters_and_patients_hold(vectors):
    hits = vectors.search_series(1, k=3, per="patient", other_patients=True, where={"level": 4})
    assert [(hit.path.name, hit.frame) for hit in hits] == [(f"{n}.nii", 4) for n in (2, 4, 6)]
    assert vectors.search_series(1, where={"level": 99}) == []
    with pytest.raises(QueryError, match="one hit a series or a patient"):
        vectors.search_series(1, per="image")


def test_a_single_vector_finds_its_slice(vectors):
    hit = vectors.search_series(anatomy(30)[11])[0]
    assert (hit.path.name, hit.details["summary"]) == ("0.nii", "slice 11")


def test_an_empty_archive_has_no_hits(empty, scan):
    assert empty.search_series(scan.pixels[:2]) == []


def test_the_command_line_prints_the_slices(volumes, scan, cli, tmp_path):
    part = write_volume(tmp_path / "part.nii", scan.pixels[5:11])
    assert "exact; slices 5 to 10" in cli("search", part, "-a", volumes.path).out
    printed = json.loads(cli("search", 1, "--series", "--json", "-a", volumes.path).out)
    assert (printed["method"], len(printed["hits"][0]["details"]["slices"])) == ("series", 16)


def test_a_public_ct_meets_its_own_part_and_another_patient_at_their_levels(data, empty, tmp_path):
    empty.add(data / "body/ct.nii.gz")
    [hit] = empty.search_series(shutil.copy(data / "body/ct_part.nii.gz", tmp_path))
    assert pairs(hit) == [(n, 82 + n) for n in range(30)]

    empty.add(data / "body/ct_dicom")
    whole = likecase.read(data / "body/ct.nii.gz")
    liver = {"modality": "CT"}
    [other] = empty.search_series(whole, where=liver)
    ours, theirs = np.transpose(pairs(other))
    # By the organs' masks, the other patient's 40 mm start at about slice 98 of these 112.
    assert (ours.min() >= 88, theirs[0] <= 2, theirs[-1] >= 17) == (True, True, True)
    [pelvis] = empty.search_series(whole[:40], where=liver)
    assert (pelvis.details["slices"], pelvis.details["summary"]) == ([], "no level in common")
