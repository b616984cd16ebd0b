from likecase import Archive


def test_the_demo_is_marked_simulated_and_has_all_that_the_methods_need(tmp_path, cli):
    command = "demo", "--archive", tmp_path / "demo.likecase", "--patients", 3, "--slices", 2
    for _ in range(2):
        assert "6 SIMULATED images" in cli(*command).out
    with Archive(tmp_path / "demo.likecase") as archive:
        assert len(archive.ids(where={"simulated": "yes"})) == 6
        regions = archive.regions(where={"class": "head/brain/tumor"})
        assert {region.origin for region in regions} == {"imported", "automatic"}


def test_the_demo_does_not_mix_with_other_scans(archive, cli):
    result = cli("demo", "--archive", archive.path)
    assert (result.status, len(archive)) == (2, 72)
    assert "holds other scans" in result.err
