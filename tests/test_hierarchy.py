import pytest

from likecase.errors import QueryError, ReadError
from likecase.evaluation.simulation import CLASSES
from likecase.hierarchy import Hierarchy


def test_codes_number_each_level_in_order_of_first_mention():
    hierarchy = Hierarchy(
        ["head/brain/normal", "chest/lung/nodule", "head/brain/tumor", "head/eye"]
    )
    assert hierarchy.code("head/brain/tumor") == "010102"
    assert hierarchy.code(" Chest / Lung") == "020100"
    assert hierarchy.cf_code("head/eye", 9) == "01020009"
    assert hierarchy.cf_code("foot", 300) == hierarchy.cf_code(None, 99) == "00000099"
    assert [hierarchy.name(code) for code in ("0101", "020101", "03")] == [
        "head/brain",
        "chest/lung/nodule",
        None,
    ]
    with pytest.raises(QueryError, match="no class 'foot'"):
        hierarchy.code("foot")


def test_the_starter_holds_the_simulated_classes_and_findings_of_table_1():
    starter = Hierarchy.starter()
    assert all(name in starter for name in (*CLASSES, "limb/bone/osteoid osteoma"))
    codes = [starter.code(name) for name in starter]
    assert len(set(codes)) == len(codes)
    assert [Hierarchy(starter).code(name) for name in starter] == codes


def test_a_file_from_notepad_loads(tmp_path):
    path = tmp_path / "classes.txt"
    path.write_bytes("\ufeff# ours\r\nTête/Œil/Normal\r\n\r\n".encode())
    assert list(Hierarchy.load(path)) == ["tête", "tête/œil", "tête/œil/normal"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a/b/c/d", "1 to 3 names"),
        (b"a//c", "'a//c'"),
        (b"# nothing", "names no class"),
        (b"\xff\xfe", "UTF-8"),
        ("\n".join(f"a/{n}" for n in range(100)).encode(), "'a/99' is past the 99"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "classes.txt").write_bytes(content)
    with pytest.raises(ReadError, match=rf"classes\.txt.*{message}"):
        Hierarchy.load(tmp_path / "classes.txt")
