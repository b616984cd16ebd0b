import json

import numpy as np
import pytest
from PIL import Image

from likecase import Archive

LEVELS = [10, 11, 12, 19, 20, 21, 200]


def picture(level, seed=0):
    """Pixels whose mean is exactly `level`."""
    ripple = np.random.default_rng(seed).permutation(np.tile([-9, 9], 512)).reshape(32, 32)
    return (level + ripple).astype(np.uint8)


def add(archive, folder, *pictures):
    for pixels in pictures:
        Image.fromarray(pixels).save(folder / f"{len(list(folder.iterdir())):02d}.png")
    archive.add(folder)


@pytest.fixture
def levels(empty, tmp_path):
    (tmp_path / "scans").mkdir()
    add(empty, tmp_path / "scans", *map(picture, LEVELS))
    return empty


def means(archive, level, **options):
    hits = archive.search(np.full((8, 8), float(level)), method="mean", **options)
    return [hit.details["mean"] for hit in hits]


@pytest.fixture(scope="module")
def true(indexed):
    with Archive(indexed) as archive:
        return {image: archive.original(image).pixels.mean() for image in archive.ids()}


@pytest.mark.parametrize("clusters", [None, 1, 5, 72, 500])
def test_any_number_of_clusters_gives_the_true_nearest_means(archive, true, clusters):
    for query in archive.ids()[::20]:
        hits = archive.search(query, method="mean", clusters=clusters, per="image", k=15)
        expected = sorted(abs(mean - true[query]) for mean in true.values())[:15]
        assert [hit.distance for hit in hits] == pytest.approx(expected)
        assert (hits[0].id, hits[0].exact) == (query, True)


def test_only_the_papers_single_cluster_misses_neighbours_across_a_border(levels):
    assert means(levels, 15, clusters=3, threshold=4) == [12, 11, 19]
    assert means(levels, 15, clusters=3, threshold=4, single_cluster=True) == [12, 11]


def test_equal_means_are_not_identity(levels, tmp_path):
    add(levels, tmp_path / "scans", *(picture(20, seed) for seed in range(1, 10)))
    for seed in range(10):
        first, second = levels.search(picture(20, seed), method="mean", k=2)
        assert np.array_equal(levels.original(first.id).pixels, picture(20, seed))
        assert (first.exact, second.exact, first.distance, second.distance) == (True, False, 0, 0)


def test_new_images_join_the_nearest_cluster_and_removed_ones_leave(levels, tmp_path):
    add(levels, tmp_path / "scans", picture(201))
    assert means(levels, 190, clusters=2, single_cluster=True) == [200, 201]
    with Archive(levels.path) as elsewhere:
        add(elsewhere, tmp_path / "scans", picture(150))
    assert means(levels, 190, clusters=2, single_cluster=True) == [200, 201, 150]
    levels.remove(tmp_path / "scans" / "06.png")
    assert means(levels, 190, clusters=2, k=2) == [201, 150]


def test_an_empty_archive_has_no_hits(empty):
    assert means(empty, 3) == []


def test_filters_and_grouping_apply_on_the_command_line(archive, cli):
    options = "--method mean --clusters 9 --other-patients --where modality=CT --json -k 99"
    hits = json.loads(cli("search", 1, "--archive", archive.path, *options.split()).out)["hits"]
    others = {archive.get(i).fields["patient"] for i in archive.ids(where={"modality": "CT"})}
    others.discard(archive.get(1).fields["patient"])
    assert sorted(hit["fields"]["patient"] for hit in hits) == sorted(others)
