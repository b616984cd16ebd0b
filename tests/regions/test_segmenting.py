import cv2
import nibabel
import numpy as np


def automatic(archive, image):
    return [region for region in archive.regions(image) if region.origin == "automatic"]


def test_segmenting_again_keeps_all_that_a_person_did(archive):
    images = archive.ids()[:4]
    imported = [region.id for region in archive.regions(images)]
    report = archive.segment(images)
    assert (report.added, report.regions) == (4, len(archive.regions(images)) - len(imported))
    archive.label_region(automatic(archive, images[0])[0].id, "skull")
    archive.redraw_region(automatic(archive, images[1])[0].id, box=(5, 5, 40, 40))
    for region in automatic(archive, images[2]):
        archive.delete_region(region.id)
    before = [(region.id, region.label) for region in archive.regions(images)]
    again = archive.segment(images)
    assert (again.added, again.unchanged) == (0, 4)
    assert [(region.id, region.label) for region in archive.regions(images)] == before


def test_regions_lie_in_the_images_own_pixels(empty, tmp_path):
    voxels = np.zeros((60, 160, 1), np.int16)
    voxels[10:30, 30:130] = 500
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([2, 1, 5, 1])), tmp_path / "block.nii")
    empty.add(tmp_path / "block.nii")
    empty.segment()
    [region] = empty.regions()
    bright = empty.original(region.image).pixels > 0
    assert (region.mask & bright).sum() / (region.mask | bright).sum() > 0.9


def test_a_lost_original_is_reported_and_the_rest_are_segmented(empty, tmp_path, cli):
    for name, radius in (("gone", 20), ("kept", 30)):
        disc = cv2.circle(np.zeros((99, 99), np.uint8), (50, 50), radius, 200, -1)
        cv2.imwrite(tmp_path / f"{name}.png", disc)
        empty.add(tmp_path / f"{name}.png")
    (tmp_path / "gone.png").unlink()
    result = cli("segment", "--archive", empty.path)
    assert result.status == 1
    assert "gone.png" in result.out
    assert "found 1 region in 1 image" in result.out
