import numpy as np

from tests.ingest.contents import hits, mask, outlines, picture, reasons, saved_again, table
from tests.io import files
from tests.io.files import ct_slice, nifti_bytes, noise, save

LEFT, RIGHT, WIDER = (1, 1, 6, 6), (14, 9, 20, 15), (1, 1, 8, 7)


def values(archive, name):
    return [hit.fields.get(name) for hit in hits(archive)]


def test_rows_name_files_frames_and_folders(empty, tmp_path):
    picture(tmp_path / "a.png")
    mask(tmp_path / "m.png", LEFT, RIGHT)
    save(tmp_path / "b.nii", nifti_bytes(noise(5, 18, 22)))
    files.save_series(tmp_path / "ct", [ct_slice(1), ct_slice(0)])
    files.save_series(tmp_path / "other", [ct_slice(4), ct_slice(3)])
    cases = table(
        tmp_path / "cases.csv",
        "path,frame,mask,mask_label,patient,size",
        "a.png,,m.png,cyst,007,1.5",
        "b.nii,3,,,7,2",
        "ct,,,,0012,",
        "other,0,,,,4",
        "gone.png,,,,9,",
        "b.nii,5,,,7,",
        "other,2,,,,",
    )
    report = empty.add(cases)
    assert (report.added, report.regions) == (5, 2)
    assert reasons(report.failed) == {
        "gone.png": "no such file or folder",
        "b.nii": "has frames 0 to 4, but the table asks for frame 5",
        "other": "has frames 0 to 1, but the table asks for frame 2",
    }
    assert [(hit.path.name, hit.frame) for hit in hits(empty)] == [
        *(("a.png", 0), ("b.nii", 3), ("0.dcm", 0), ("1.dcm", 0), ("1.dcm", 0))
    ]
    assert values(empty, "patient") == ["007", "7", "0012", "0012", "007"]
    assert values(empty, "size") == [1.5, 2, None, None, 4]
    assert outlines(empty) == [("a.png", 0, "cyst", LEFT), ("a.png", 0, "cyst", RIGHT)]
    assert sorted(empty.add(cases).failed) == sorted(report.failed)


def test_more_frames_of_a_file_can_be_added_later(empty, tmp_path):
    file = save(tmp_path / "a.nii", nifti_bytes(noise(4, 18, 22)))
    for frame, added in [(9, 0), (2, 1), (0, 1), (2, 0)]:
        report = empty.add(table(tmp_path / "cases.csv", "path,frame", f"a.nii,{frame}"))
        assert (report.added, bool(report.failed)) == (added, frame == 9)
    assert (empty.add(file).added, len(empty)) == (2, 4)


def test_a_table_takes_back_its_own_fields_and_no_others(empty, tmp_path):
    file = save(tmp_path / "a.dcm", ct_slice())
    empty.add(table(tmp_path / "1.csv", "path,grade,site,patient,note", "a.dcm,1,A,P9,x"))
    empty.add(table(tmp_path / "2.csv", "path,split", "a.dcm,test"))
    empty.label(file, {"grade": 3})
    report = empty.add(table(tmp_path / "1.csv", "path,grade,centre,patient,note", "a.dcm,2,A,,"))
    assert (report.added, report.unchanged) == (0, 1)
    names = ["grade", "site", "centre", "patient", "note", "split"]
    assert [values(empty, name)[0] for name in names] == [3, None, "A", "007", None, "test"]
    empty.add(save(file, ct_slice(1)))
    empty.label(file, {"grade": None})
    assert [values(empty, name)[0] for name in names] == [2, None, "A", "007", None, "test"]


def test_regions_follow_the_mask_that_a_row_names(empty, tmp_path):
    picture(tmp_path / "a.png")
    mask(tmp_path / "first.png", LEFT)
    mask(tmp_path / "reader.png", RIGHT)
    empty.add(table(tmp_path / "other.csv", "path,mask", "a.png,reader.png"))

    def boxes_after(name):
        report = empty.add(table(tmp_path / "cases.csv", "path,mask", f"a.png,{name}"))
        return sorted(region.box for region in empty.regions()), list(reasons(report.failed))

    assert boxes_after("first.png") == ([LEFT, RIGHT], [])
    mask(tmp_path / "first.png", WIDER)
    assert boxes_after("first.png") == ([WIDER, RIGHT], [])
    assert boxes_after("second.png") == ([WIDER, RIGHT], ["second.png"])
    mask(tmp_path / "second.png", LEFT)
    assert boxes_after("second.png") == ([LEFT, RIGHT], [])
    assert boxes_after("") == ([RIGHT], [])


def test_a_mask_that_does_not_fit_is_reported_and_its_image_added(empty, tmp_path):
    picture(tmp_path / "a.png", shape=(30, 30))
    save(tmp_path / "b.nii", nifti_bytes(noise(2, 18, 22)))
    for name in ("m.png", "n.png"):
        mask(tmp_path / name, LEFT)
    report = empty.add(table(tmp_path / "cases.csv", "path,mask", "a.png,m.png", "b.nii,n.png"))
    assert (report.added, report.regions) == (3, 0)
    assert "30 x 30" in reasons(report.failed)["m.png"]
    assert "say which frame" in reasons(report.failed)["n.png"]


def test_a_label_volume_gives_lesions_across_a_folder_of_slices(empty, tmp_path):
    files.save_series(tmp_path / "ct", map(ct_slice, range(files.SLICES)))
    save(tmp_path / "labels.nii", nifti_bytes(files.label_volume()))
    assert empty.add(table(tmp_path / "cases.csv", "path,mask", "ct,labels.nii")).regions == 4
    assert len({region.lesion for region in empty.regions()}) == 2
    for hit, labels in zip(hits(empty), files.label_volume(), strict=True):
        painted = sum((region.mask for region in empty.regions(hit.id)), np.zeros(labels.shape))
        assert np.array_equal(painted, labels > 0)


def test_a_persons_edits_outlast_changed_rows_masks_and_pixels(empty, tmp_path):
    third = (1, 12, 5, 16)
    picture(tmp_path / "a.png")
    mask(tmp_path / "m.png", LEFT, RIGHT, third)
    empty.add(table(tmp_path / "cases.csv", "path,mask,mask_label", "a.png,m.png,cyst"))
    by_box = {region.box: region.id for region in empty.regions()}
    empty.label_region(by_box[LEFT], "tumour")
    empty.redraw_region(by_box[RIGHT], box=(15, 9, 21, 15))
    empty.delete_region(by_box[third])
    edited = outlines(empty)

    mask(tmp_path / "m.png", WIDER, RIGHT, third)
    saved_again(tmp_path / "a.png")
    report = empty.add(table(tmp_path / "cases.csv", "path,mask,mask_label", "a.png,m.png,mass"))
    assert (report.added, report.regions, outlines(empty)) == (1, 0, edited)


def test_a_table_that_cannot_be_used_stops_no_other_source(empty, tmp_path):
    tables = table(tmp_path / "a.csv", "file", "a.png"), table(tmp_path / "b.csv", "path")
    report = empty.add(*tables, picture(tmp_path / "a.png"))
    assert 'no row names a "path" column' in reasons(report.failed)["a.csv"]
    assert (report.added, reasons(report.failed)["b.csv"]) == (1, "a case table without rows")


def test_rows_with_boxes_keep_every_finding(empty, tmp_path):
    picture(tmp_path / "a.png"), picture(tmp_path / "b.png", 1)
    rows = "a.png,nodule,1,1,5,5", "a.png,effusion,14,9,6,6", "b.png,No finding,,,,"
    cases = table(tmp_path / "t.csv", "path,class_name,x,y,width,height", *rows)
    report = empty.add(cases)
    assert (report.regions, report.failed) == (2, [])
    assert outlines(empty) == [("a.png", 0, "effusion", RIGHT), ("a.png", 0, "nodule", LEFT)]
    assert values(empty, "class_name") == ["effusion|nodule", "No finding"]
    for wanted, count in [("Nodule", 1), ("effusion", 1), ("nod", 0), (["nodule", "effusion"], 1)]:
        assert len(empty.ids(where={"class name": wanted})) == count
    empty.add(table(cases, "path,mask_label,x_min,y_min,x_max,y_max", "a.png,mass,1,1,8,7"))
    assert outlines(empty) == [("a.png", 0, "mass", WIDER)]


def test_a_box_that_does_not_fit_is_refused_and_the_others_kept(empty, tmp_path):
    picture(tmp_path / "a.png")
    save(tmp_path / "b.nii", nifti_bytes(noise(2, 18, 22)))
    rows = "a.png,20,10,90,80", "a.png,9,9,2,2", "a.png,1,1,6,6", "b.nii,1,1,6,6"
    report = empty.add(table(tmp_path / "t.csv", "path,xmin,ymin,xmax,ymax", *rows))
    endings = "which is 22 x 18", "is empty", "say which frame it belongs to"
    for (_, reason), ending in zip(report.failed, endings, strict=True):
        assert reason.endswith(ending)
    assert outlines(empty) == [("a.png", 0, None, LEFT)]


def test_rows_that_contradict_each_other_set_nothing_and_are_reported_each_time(empty, tmp_path):
    picture(tmp_path / "a.png")
    rows = "path,label,finding,site", "a.png,benign,cyst,Liver", "a.png,malignant,mass,liver"
    for _ in range(2):
        [(_, reason)] = empty.add(table(tmp_path / "t.csv", *rows)).failed
        assert reason.endswith('for a.png: "benign" on line 2, "malignant" on line 3')
    assert [values(empty, n) for n in ("label", "finding", "site")] == [
        *([None], ["cyst|mass"], ["Liver"])
    ]


def test_a_frames_row_wins_over_its_files(empty, tmp_path):
    save(tmp_path / "a.nii", nifti_bytes(noise(2, 18, 22)))
    cases = table(tmp_path / "t.csv", "path,frame,label", "a.nii,1,tumour", "a.nii,,normal")
    assert (empty.add(cases).failed, values(empty, "label")) == ([], ["normal", "tumour"])
