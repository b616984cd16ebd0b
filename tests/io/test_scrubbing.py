# ruff: noqa: RUF001 - full-width characters are what is tested.
from datetime import date

import pytest

import likecase
from likecase.io.masks import open_masks
from likecase.io.scrubbing import scrub_text
from tests.io import files

YAMADA = "Yamada^Tarou=山田^太郎=やまだ^たろう"


@pytest.mark.parametrize(
    ("name", "typed", "kept"),
    [
        (YAMADA, "山田太郎様胸部CT", "*様胸部CT"),
        (YAMADA, "胸部やまだたろう", "胸部*"),
        (YAMADA, "ヤマダ　タロウ造影", "* *造影"),
        (YAMADA, "ﾔﾏﾀﾞﾀﾛｳ造影", "*造影"),
        (YAMADA, "ＹＡＭＡＤＡ頭部", "*頭部"),
        ("ｻﾄｳ^ｼﾖｳｺ", "サトウショウコ腹部", "*腹部"),
        ("Wang^Wei=王^伟", "王伟胸部平扫", "*胸部平扫"),
        ("Wang^Wei=王^伟", "患者王先生", "患者*先生"),
        ("Wang^Wei=王^伟", "胸部Wei平扫 weighted", "胸部*平扫 weighted"),
        ("Li^Na", "CT胸部LiNa肝", "CT胸部*肝"),
        ("王小明", "王 小明复查", "*复查"),
        ("王小明", "小明的肝, 王先生", "*的肝, *先生"),
        ("山田太郎", "山田さん山形", "*さん山形"),
        ("Hong^Gildong=洪^吉洞=홍^길동", "홍길동님흉부洪吉洞", "*님흉부*"),
        ("이^수", "이수 인후", "* 인후"),
        ("𠮷田^一", "𠮷田一頭部", "*頭部"),
        ("สมชาย^ใจดี", "ปอดสมชายใจดี", "ปอด*"),
        ("राम^शर्मा", "राम CT", "* CT"),
        ("Li^A", "A liver, Li2", "A liver, *2"),
        (YAMADA, "胸部ＣＴ　造影", "胸部ＣＴ　造影"),
    ],
)
def test_every_part_of_a_name_is_replaced_and_nothing_else(name, typed, kept):
    assert scrub_text(typed, [name]) == kept


@pytest.mark.parametrize(
    "typed",
    ["1961年4月23日", "1961년 4월 23일", "１９６１０４２３", "昭和36年4月23日", "S36.04.23"],
)
def test_a_birth_date_is_replaced_as_east_asia_writes_it(typed):
    assert scrub_text(f"胸部{typed}生", [], date(1961, 4, 23)) == "胸部*生"


@pytest.mark.parametrize(
    ("character_set", "name", "typed"),
    [
        (["", "ISO 2022 IR 87"], YAMADA, "山田太郎"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동", "홍길동"),
        ("GB18030", "Wang^Wei=王^伟", "王伟"),
        ("ISO_IR 192", "王小明", "王小明"),
    ],
)
def test_no_typed_tag_or_structure_keeps_the_name(tmp_path, character_set, name, typed):
    person = {"SpecificCharacterSet": character_set, "PatientName": name}
    tags = ["SeriesDescription", "StudyDescription", "ProtocolName", "ContrastBolusAgent"]
    scan = files.ct_slice(**person, **dict.fromkeys(tags, f"{typed}胸部"))
    fields = likecase.read(files.save(tmp_path / "ct", scan))[0].fields
    described = ["description", "study_description", "protocol", "contrast"]
    assert [fields[field] for field in described] == ["*胸部"] * 4

    structures = files.structure_set(
        {f"GTV{typed}": [files.contour(0, files.rectangle(2, 2, 8, 8))]}
    )
    segments = files.segmentation(
        [files.ct_slice()], files.label_volume()[1:2], labels=[f"GTV{typed}"]
    )
    [placement] = files.placements(tmp_path / "ct")
    for dataset in (structures, segments):
        dataset.update(person)
        masks = open_masks(files.save(tmp_path / "mask", dataset))
        assert [outline.label for outline in masks.outlines(placement)] == ["GTV*"]


def test_the_accession_number_is_kept_as_text(tmp_path):
    [image] = likecase.read(files.save(tmp_path / "ct", files.ct_slice(AccessionNumber="0012345")))
    assert image.fields["accession"] == "0012345"
