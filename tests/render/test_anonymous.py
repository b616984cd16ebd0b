import numpy as np
import pytest

from likecase import Hit, Region
from likecase.render.anonymous import anonymise, review_fields

PERSON = {"patient": "P7", "patient_name": "Okafor^Li", "name": "王伟", "accession": "AXK"}


def hit(**fields):
    return Hit(1, "scans/a.png", 0, fields, thumbnail=b"picture")


def safe(*hits):
    return [field.name for field in review_fields(hits) if not field.withheld]


@pytest.mark.parametrize(
    "value",
    ["glioma", "C71.9", "T2N0M0", "L4/5 disc", "liver", "grade 2 marrow", "胶质瘤", 2, 2.33],
)
def test_a_finding_goes_out(value):
    assert safe(hit(**PERSON, diagnosis=value)) == ["diagnosis"]


@pytest.mark.parametrize(
    "value",
    [
        *("P7", "glioma p7", "axk_glioma", "Okafor's glioma", "Li", "王伟胶质瘤"),
        *("2024-03-14", "14.3.24", 20240314, "3/14", "14 March", "Sept 3", "3月14日", "MRN 55512"),
        *("glioma, 93 years old", "ask a@b.org", "seen by her son who works at the mill"),
    ],
)
def test_one_doubtful_value_withholds_a_listed_field(value):
    assert safe(hit(diagnosis="glioma", sex="F"), hit(**PERSON, diagnosis=value)) == ["sex"]


def test_no_unlisted_field_goes_out_however_harmless_it_looks():
    names = ["nom", "dob", "date", "description", "report", "accession", "issuer", "site"]
    assert safe(hit(**dict.fromkeys(names, "x"), pathology="glioma")) == ["pathology"]


def test_an_id_made_from_the_label_does_not_withhold_it():
    assert safe(hit(patient="glioma_12", class_name="glioma", label="glioma")) == ["label"]


@pytest.mark.parametrize("value", ["born 1961", 19610723, "093Y"])
def test_a_number_must_be_a_measurement(value):
    assert safe(hit(age=value, kvp=120)) == ["kvp"]


@pytest.mark.parametrize(
    ("age", "sent"), [(89, 89), (89.9, 89), (0.0274, 0), (90, "90 or over"), ("103", "90 or over")]
)
def test_ages_are_whole_years_up_to_89(age, sent):
    assert anonymise(hit(age=age), ["age"]).fields == {"age": sent}


def test_an_anonymised_hit_holds_no_text_but_the_chosen_fields():
    region = Region(1, 1, "drawn", "secret", (0, 0, 1, 1), 1, np.ones((1, 1), bool), (4, 4))
    details = {"note": "secret", "summary": "secret"}
    whole = Hit(
        1, "secret.png", 0, {"label": "cyst", "x": "secret"}, region=region, details=details
    )
    stripped = anonymise(whole, ["label"])
    assert "secret" not in repr(vars(stripped))
    assert (stripped.fields, stripped.region.box) == ({"label": "cyst"}, (0, 0, 1, 1))


def test_the_picture_of_a_screen_save_stays_behind():
    pictures = [anonymise(hit(role=role), []).thumbnail for role in ("scan", "screen")]
    assert pictures == [b"picture", None]
