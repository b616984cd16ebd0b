import csv
import io
import json

import numpy as np
import pytest

from likecase import Archive
from likecase.errors import QueryError
from likecase.store.adding import adding
from tests.audit.conftest import clusters
from tests.audit.test_duplicates import names, picture, write_volume
from tests.features.test_mismatch import slices


def kinds(audit):
    return sorted(finding.kind for finding in audit.findings)


def table(path, *rows):
    path.write_text("\n".join(rows))
    return path


@pytest.fixture
def four(tmp_path):
    for n in range(4):
        picture(tmp_path / f"{n}.png", slices(n)[0][::2, ::2])
    return tmp_path


def test_wrong_labels_come_first_with_the_likelier_label_and_its_evidence(labelled):
    assert not labelled.audit().mislabelled
    labelled.label([1, 13], {"label": "tumour"})
    doubted = labelled.audit().mislabelled
    assert sorted(hit.id for hit in doubted) == [1, 13]
    assert doubted[0].details["doubt"] >= doubted[1].details["doubt"]
    for hit in doubted:
        assert (hit.details["label"], hit.details["likelier"]) == ("tumour", "cyst")
        assert {labelled.get(i).fields["label"] for i in hit.details["evidence"]} == {"cyst"}


def test_a_series_is_doubted_once_and_its_own_slices_do_not_vouch_for_it(empty):
    vectors, fields = clusters(patients=45, each=20)
    fields["path"] = [f"/{patient}.nii" for patient in fields["patient"]]
    fields["label"][:20] = ["none"] * 20
    empty.add_vectors(vectors, fields)
    [hit] = empty.audit().mislabelled
    assert (hit.details["likelier"], hit.details["images"]) == ("cyst", list(range(1, 21)))


def test_labels_that_looks_say_nothing_of_are_not_judged(empty):
    vectors, fields = clusters()
    empty.add_vectors(vectors, fields | {"label": np.random.default_rng(0).choice([1, 2], 240)})
    audit = empty.audit()
    assert not audit.mislabelled
    assert "how an image looks says nothing" in audit.unchecked[-1]


def test_a_few_images_of_another_kind_are_outliers_even_if_they_are_alike(labelled):
    assert not labelled.audit().outliers
    random = np.random.default_rng(1)
    strays = random.normal(size=48) + 0.2 * random.normal(size=(4, 48))
    labelled.add_vectors(strays, {"path": [f"/stray/{n}" for n in range(4)]})
    assert sorted(hit.id for hit in labelled.audit().outliers) == [241, 242, 243, 244]


def test_blank_and_unreadable_are_found_but_not_the_empty_ends_of_a_volume(empty, four):
    picture(four / "blank.png", np.zeros((32, 32), np.uint8))
    (four / "cut.png").write_bytes((four / "0.png").read_bytes()[:200])
    volume = np.pad(slices(5)[:, ::2, ::2], ((1, 1), (0, 0), (0, 0)))
    write_volume(four / "whole.nii", volume)
    write_volume(four / "gap.nii", np.insert(slices(6)[:, ::2, ::2], 2, 0, axis=0))
    empty.add(four)
    audit = empty.audit()
    assert {(hit.path.name, hit.frame) for hit in audit.blank} == {("blank.png", 0), ("gap.nii", 2)}
    assert [problem.path.name for problem in audit.unreadable] == ["cut.png"]
    empty.review(audit.findings[-1], "dismissed")
    assert not empty.audit().unreadable


def test_unknown_patients_are_linked_by_their_looks_but_never_two_who_are_known(empty):
    vectors, fields = clusters()
    truth = fields["patient"]
    fields["patient"] = ["a", "b"] + [None] * 238
    empty.add_vectors(vectors, fields | {"split": ["train", "test"] * 120})
    audit = empty.audit()
    groups = [[hit.id for hit in group] for group in audit.same_patient]
    assert sum(map(len, groups)) > 200
    assert all(len({truth[i - 1] for i in group}) == 1 for group in groups)
    assert not any({1, 2} <= set(group) for group in groups)
    assert len(audit.leakage.probable_patients) > 50
    assert "the patient of 238 images is not known" in audit.leakage.unchecked[-1]


@pytest.mark.parametrize("command", ["audit", "duplicates"])
def test_what_could_not_be_checked_comes_first_with_a_status_of_its_own(empty, four, cli, command):
    def run():
        return cli(command, "-a", empty.path, "--across", "split")

    rows = [f"{n}.png,{['train', 'test'][n % 2]}" for n in range(4)]
    empty.add(table(four / "cases.csv", "path,split", *rows))
    unknown = run()
    assert (unknown.status, unknown.out[:44]) == (3, "not checked: the patient of 4 images is not ")
    assert "no leakage found" not in unknown.out
    for n in range(4):
        empty.label(n + 1, {"patient": f"p{n}"})
    assert (run().status, "no leakage found" in run().out) == (0, True)
    with adding(empty.catalog):
        assert (run().status, run().out[:34]) == (3, "not checked: indexing is under way")
    assert run().status == 0


def test_an_add_that_was_stopped_is_no_all_clear_until_it_is_run_again(empty, four):
    with pytest.raises(KeyboardInterrupt), adding(empty.catalog):  # noqa: PT012
        empty.add(four / "0.png", four / "1.png")
        raise KeyboardInterrupt
    assert "the last add was stopped" in empty.audit().unchecked[0]
    seen = []
    empty.add(four, on_progress=lambda _: seen or seen.extend(empty.audit().unchecked))
    assert "indexing is under way" in seen[0]
    assert not any("add" in text or "indexing" in text for text in empty.audit().unchecked)


def test_nothing_to_compare_is_no_all_clear(empty, labelled):
    assert (labelled.audit().status, "added as vectors" in labelled.audit().unchecked[0]) == (
        3,
        True,
    )
    assert "nothing was compared" in empty.audit(where={"patient": "nobody"}).unchecked[0]


def test_one_file_listed_on_both_sides_leaks_until_the_table_is_mended(empty, four):
    rows = ["path,patient,split,label", *(f"{n}.png,p{n},{'ab'[n % 2]},cyst" for n in range(4))]
    assert empty.add(table(four / "cases.csv", *rows, "0.png,p0,b,tumour")).failed
    leakage = empty.leakage("split")
    assert (names([leakage.listed_twice]), names(leakage.conflicts)) == ([["0.png"]], [["0.png"]])
    empty.add(table(four / "cases.csv", *rows))
    assert empty.leakage("split").status == 0


def test_a_table_for_each_side_may_not_share_a_file_but_a_new_version_holds(empty, four):
    empty.add(table(four / "train.csv", "path,patient,split", "0.png,0a,train", "1.png,1a,train"))
    empty.add(table(four / "test.csv", "path,patient,split", "1.png,1a,test", "2.png,2a,test"))
    assert names([empty.leakage("split").listed_twice]) == [["1.png"]]
    empty.add(table(four / "v1.csv", "path,fold", "0.png,1", "1.png,2"))
    empty.add(table(four / "v2.csv", "path,fold", "0.png,2", "1.png,1"))
    assert not empty.leakage("fold")


def test_mirrored_and_turned_copies_leak(empty, four):
    picture(four / "m.png", slices(0)[0][::2, ::-2].copy())
    picture(four / "t.png", 255 - slices(1)[0][::2, ::2].T)
    empty.add(four)
    for hit in map(empty.get, empty.ids()):
        empty.label(hit, {"patient": hit.path.name, "split": "ab"[hit.path.stem.isdigit()]})
    assert names(empty.leakage("split").images) == [["0.png", "m.png"], ["1.png", "t.png"]]


def test_a_verdict_is_remembered_and_undone_and_lapses_when_the_finding_changes(labelled):
    vectors, _ = clusters()

    def copy(name):
        labelled.add_vectors(vectors[:1], {"path": [name], "patient": [name], "split": ["test"]})

    labelled.label(None, {"split": "train"})
    labelled.label(5, {"label": "cyst"})
    copy("/copy")
    audit = labelled.audit()
    assert (kinds(audit), audit.status) == (["copies", "mislabelled"], 1)
    for finding in audit.findings:
        labelled.review(finding, "dismissed")
    with Archive(labelled.path) as again:
        audit = again.audit()
    assert [finding.verdict for finding in audit.findings] == ["dismissed"] * 2
    assert not any((audit.found, audit.leakage, audit.copies, audit.mislabelled))
    assert len(labelled) == 241
    labelled.undo()
    assert [hit.id for hit in labelled.audit().mislabelled] == [5]
    labelled.review(audit.findings[1], "confirmed")
    assert labelled.ids(where={"review_mislabelled": {"words": "confirmed"}}) == [5]
    labelled.label(5, {"label": "none"})
    copy("/another")
    assert [finding.verdict for finding in labelled.audit().findings] == [None, None]
    with pytest.raises(QueryError, match="confirmed, dismissed or None"):
        labelled.review(audit.findings[0], "wrong")


def test_the_report_is_the_same_as_text_json_csv_html_and_a_table(labelled, cli, tmp_path):
    labelled.label(None, {"split": "train", "note": "=1+1"})
    labelled.label(1, {"label": "<b>none</b>", "split": "test"})

    def run(*arguments):
        return cli("audit", "-a", labelled.path, *arguments)

    text = run("--html", tmp_path / "audit.html")
    assert text.status == 1
    assert "Leakage across split: 1\n  patient p0: 1 in test, 3 in train" in text.out
    assert "but cyst is likelier" in text.out
    page = (tmp_path / "audit.html").read_text()
    assert ("&lt;b&gt;none" in page, "<b>none" in page) == (True, False)
    found = json.loads(run("--json").out)
    assert [each["kind"] for each in found["findings"]] == ["shared_patient", "mislabelled"]
    rows = list(csv.DictReader(io.StringIO(run("--csv").out)))
    assert [row["kind"] for row in rows] == ["unchecked", *["shared_patient"] * 2, "mislabelled"]
    assert [(row["likelier"], row["note"]) for row in rows[::3]] == [("", ""), ("cyst", "'=1+1")]
    frame = labelled.audit().to_pandas()
    assert (list(frame["kind"]), frame["id"].iloc[-1]) == ([row["kind"] for row in rows], 1)
    for wrong in (["--label", "grade"], ["--across", "site"], ["--json", "--csv"]):
        assert run(*wrong).status == 2


def test_with_across_only_leakage_fails_unless_strict(empty, four, cli):
    empty.add(table(four / "cases.csv", "path,patient", *(f"{n}.png,p{n}" for n in range(4))))
    empty.split({"train": 0.5, "test": 0.5})
    empty.add(picture(four / "blank.png", np.zeros((32, 32), np.uint8)))
    statuses = [
        cli("audit", "-a", empty.path, *arguments).status
        for arguments in ([], ["--across", "split"], ["--across", "split", "--strict"])
    ]
    assert statuses == [1, 0, 1]
