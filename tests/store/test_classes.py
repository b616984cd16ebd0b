import pytest

from likecase import Archive, ReadError


def test_a_loaded_hierarchy_replaces_the_starter_and_lasts(empty, tmp_path, cli):
    assert empty.hierarchy.code("head/brain/tumor") == "010102"
    (tmp_path / "ours.txt").write_text("knee/meniscus/tear\nknee/ligament\n")
    listed = cli("label", "--archive", empty.path, "--hierarchy", tmp_path / "ours.txt").out
    assert "010200 knee/ligament" in listed
    (tmp_path / "bad.txt").write_text("a/b/c/d")
    with pytest.raises(ReadError):
        empty.load_hierarchy(tmp_path / "bad.txt")
    with Archive(empty.path) as reopened:
        assert reopened.hierarchy.code("knee/meniscus/tear") == "010101"
        assert "head" not in reopened.hierarchy
