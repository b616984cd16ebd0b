import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reports import add_reports, f1_scores, read_reports, text_of
from likecase import Archive, Query
from likecase.errors import QueryError
from likecase.store import reports
from tests.store.vectors import traces

REPORTS = [
    "FINDINGS: Small left pleural effusion. Cardiomegaly.\nIMPRESSION: Pleural effusion.",
    "There is no pleural effusion or pneumothorax.",
    "INDICATION: Pleural effusion?\nFINDINGS: The lungs are clear.",
    "Blunting [sic] of the angle may be a pleural effusion.",
    "Pleural thickening. Pericardial effusion.",
    "An effusion in the right pleural space, and a rib fracture.",
    "The tube points towards the carina. The heart is mildly enlarged.",
    "Subdural haematoma with oedema and mass effect. Skull fractures.",
    "Appearances of ARDS.",
    "Renal calculus. Hepatic cyst.",
    "Left effusion.",
    "Left knee effusion.",
    "右肺に結節影を認める。",
]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("reported")) as archive:
        add_reports(archive, REPORTS)
        yield archive


def found(archive, text, **options):
    return [int(Path(hit.path).name) for hit in archive.search(Query(text=text), k=99, **options)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pleural effusion", {0, 3, 5, 10}),
        ("Pleural Effusions", {0, 3, 5, 10}),
        ('"pleural effusion"', {0, 3}),
        ("\u201cpleural effusion\u201d", {0, 3}),
        ("certain: pleural effusion", {0, 5, 10}),
        ("no pleural effusion", {1}),
        ('"no pleural effusion"', {1}),
        ("no fracture or pneumothorax", {1}),
        ("indication:effusion", {2}),
        ("any: pleural effusion", {0, 1, 2, 3, 5, 10}),
        ("pneumothorax", set()),
        ("ARDS", {8}),
        ("acute respiratory distress syndrome", {8}),
        ("cardiomegaly", {0, 6}),
        ("edema", {7}),
        ("mass", set()),
        ("mass effect", {7}),
        ("hemorrhage", {7}),
        ("kidney stone", {9}),
        ("liver cyst", {9}),
        ("kidney cyst", set()),
        ("kidney AND cyst", {9}),
        ("cardiomegaly effusion", {0}),
        ("fracture OR ARDS", {5, 7, 8}),
        ("fracture NOT rib", {7}),
        ("fracture -rib", {7}),
        ("effusion NOT (fracture OR cardiomegaly)", {3, 4, 10, 11}),
        ("cardiomegaly NOT pneumothorax", {0, 6}),
        ("peric*", {4}),
        ("結節", {12}),
        ("NEAR(pleural); DROP TABLE terms; --", set()),
    ],
)
def test_words_find_the_reports_that_say_them(reported, text, expected):
    hits = reported.search(Query(text=text), k=99)
    assert {int(Path(hit.path).name) for hit in hits} == expected
    assert all("[" in hit.details["snippet"] for hit in hits)


def test_the_impression_ranks_first_and_a_hedge_last(reported):
    hits = reported.search(Query(text="pleural AND effusion NOT thickening"))
    assert (hits.method, [hit.details for hit in hits]) == (
        "text",
        [
            {"snippet": "[Pleural effusion].", "assertion": "affirmed"},
            {
                "snippet": "An [effusion] in the right [pleural] space, and a rib fracture.",
                "assertion": "affirmed",
            },
            {
                "snippet": "Blunting (sic) of the angle may be a [pleural effusion].",
                "assertion": "hedged",
            },
        ],
    )
    assert hits[0].distance < hits[1].distance < 0.5 < hits[2].distance < 1
    assert len(reported.search(Query(text="pleural effusion"), threshold=0.5)) == 3


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "a word is missing"),
        ("the", "a word is missing"),
        ("cyst OR", "a word is missing"),
        ("NOT cyst", "NOT needs words before it"),
        ('"pleural effusion', "quotation mark"),
        ("(cyst", "not closed"),
        ("cyst)", "not opened"),
        ("(" * 50 + "cyst" + ")" * 50, "nested past the limit"),
        ("cyst " * 65, "past the limit"),
        (7, "must be text"),
    ],
)
def test_text_that_makes_no_sense_is_refused_with_the_cause(reported, text, why):
    with pytest.raises(QueryError, match=why):
        reported.search(Query(text=text))


PIECES = ["cyst", "pleural", "no", "OR", "NOT", "any:", *'()"*-, ', "\0", "é", "\u0301", "\ud800"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map(" ".join))
def test_any_text_gives_hits_that_show_their_match_or_a_query_error(reported, text):
    try:
        hits = reported.search(Query(text=text))
    except QueryError:
        return
    assert all("[" in hit.details["snippet"] for hit in hits)


def test_a_long_sentence_is_cut_around_its_match(empty):
    add_reports(empty, ["word " * 30_000 + "a cyst " + "more " * 30_000])
    snippet = empty.search(Query(text="cyst"))[0].details["snippet"]
    assert ("word a [cyst] more" in snippet, len(snippet) < 200) == (True, True)


def test_users_add_synonyms_that_hold_at_once(empty, tmp_path, cli):
    add_reports(empty, ["Acoustic neuroma.", "Big ticker.", "The heart is enlarged."])
    assert found(empty, "vestibular schwannoma") == []
    (own := tmp_path / "own.txt").write_text(
        "# ours\nvestibular schwannoma, acoustic neuroma\ncardiomegaly, big ticker\n", "utf-16"
    )
    assert cli("synonyms", own, "-a", empty.path).status == 0
    assert found(empty, "vestibular schwannomas") == [0]
    assert set(found(empty, "big ticker")) == set(found(empty, "enlarged heart")) == {1, 2}
    own.write_text("fine, good\na,,b\n")
    assert "line 2" in cli("synonyms", own, "-a", empty.path).err
    assert "big ticker" in empty.synonyms


def test_the_word_filter_takes_whole_words(reported):
    assert reported.ids(where={"report": {"words": "ards"}}) == [9]


def test_words_narrow_a_search_by_an_image_or_a_lesion(archive):
    with pytest.raises(QueryError, match="has no reports"):
        archive.search(Query(1, text="cyst"))
    saying = archive.ids(where={"modality": "CT"})
    archive.label(None, {"report": "IMPRESSION: No cyst."})
    archive.label(saying, {"report": "A cyst."})
    archive.label(saying, {"said": 1})
    for query in ({}, {"box": (40, 40, 70, 80)}):
        hits = archive.search(Query(5, text="cyst", **query), k=4)
        expected = archive.search(Query(5, **query), k=4, where={"said": 1})
        assert [(h.id, h.distance) for h in hits] == [(h.id, h.distance) for h in expected]
        assert {hit.details["snippet"] for hit in hits} == {"A [cyst]."}
    assert {h.details["snippet"] for h in archive.search_series(Query(5, text="cyst"))} == {
        "A [cyst]."
    }
    assert {h.details["snippet"] for h in archive.search(5, k=24)} == {"A cyst.", "No cyst."}


def test_words_alone_give_a_hit_for_each_case_and_obey_the_options(archive):
    archive.label([1, 20, 40], {"report": "A cyst."})
    patient = archive.get(1).fields["patient"]

    def count(**options):
        return len(archive.search(Query(text="cyst", patient=patient), **options))

    assert [count(), count(per="image"), count(per="image", k=2)] == [3, 9, 2]
    assert [count(other_patients=True), count(same_patient=True)] == [2, 1]
    assert count(where={"patient": patient}, per="image") == 3
    with pytest.raises(QueryError, match="the mean method needs an image"):
        count(method="mean")
    with pytest.raises(QueryError, match="no text tower"):
        count(method="image")


def test_findings_that_are_commoner_among_the_hits_come_with_their_sentences(empty):
    texts = [f"Degenerative changes. No fracture. Study {n}." for n in range(60)]
    texts[:6] = ["Degenerative changes. Left renal calculus, with a sentinel loop. No cyst."] * 6
    texts[0] = "Kidney stones. No cyst. Degenerative changes."
    add_reports(empty, texts)
    findings = empty.findings([empty.get(image) for image in range(1, 9)])
    assert [(f.name, f.cases, f.of, f.in_archive) for f in findings] == [
        ("kidney stone", 6, 8, 0.1)
    ]
    assert findings[0].sentences[1] == "[Kidney stones]."
    assert empty.findings([empty.get(image) for image in range(20, 30)]) == []


def test_a_finding_need_not_be_on_the_list(empty):
    add_reports(empty, ["Left sentinel loop."] * 6 + [f"Normal study {n}." for n in range(60)])
    findings = empty.findings(empty.search(Query(text="left")))
    assert [finding.name for finding in findings] == ["sentinel loop"]


def test_the_command_shows_a_line_the_chosen_fields_and_the_findings(archive, cli, tmp_path):
    archive.label(None, {"report": "IMPRESSION: Normal."})
    archive.label(
        [hit.id for n in (1, 20, 40, 60) for hit in archive.series(n)],
        {"report": "A cyst.\x1b[2J", "site": "north"},
    )
    out = cli("search", "--text", "cysts", "--findings", "-a", archive.path).out
    assert ("A [cyst]." in out, "cyst: 4 of 4" in out, "\x1b" in out) == (True, True, False)
    header = cli("search", 20, "--show", "site,age", "-k", 24, "-a", archive.path).out.split("\n")[
        0
    ]
    assert header.split() == ["distance", "id", "site", "age", "frame", "path"]
    asked = "search", "-t", "cyst", "-a", archive.path
    [hit] = json.loads(cli(*asked, "-k", 1, "--show", "site", "--json").out)["hits"]
    assert hit["fields"] == {"site": "north"}
    assert cli(*asked, "--html", tmp_path / "sheet.html").status == 0
    assert "A [cyst]." in (tmp_path / "sheet.html").read_text()
    assert "no field 'sight'" in cli(*asked, "--show", "sight").err
    assert "say what to search with" in cli("search", "-a", archive.path).err


def test_the_index_follows_edits_and_their_undoing(empty):
    add_reports(empty, ["A cyst.", "A cyst."])
    empty.label(1, {"report": "A stone."})
    assert (found(empty, "cyst"), found(empty, "stone")) == ([1], [0])
    empty.label(2, {"report": "A polyp."})
    assert found(empty, "cyst") == []
    empty.undo()
    empty.undo()
    assert (sorted(found(empty, "cyst")), found(empty, "stone OR polyp")) == ([0, 1], [])
    assert empty.check().repaired == []


@pytest.mark.parametrize("seed", range(2))
def test_no_word_of_a_removed_report_is_left_in_the_bytes(empty, seed):
    """FTS5 stores only the end of a word that starts like the one before, so ends are sought."""
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list("bcfghjkmqvwxz"), 20)) for _ in range(1200)]
    for start in range(0, 800, 100):
        texts = [f"A {word}. No {word[::-1]}." for word in words[start : start + 100]]
        add_reports(empty, texts, first=start)
    for image in range(1, 800, 40):  # What a report said before it was edited must go too.
        empty.label(image, {"report": words[800 + image // 2]})
        empty.label(image, {"report": "Normal."})
    for turn in range(2):
        gone = range(turn, 800, 4)
        ends = [each[-12:].encode() for n in gone for each in (words[n], words[n][::-1])]
        ends += [words[800 + (n + 1) // 2][-12:].encode() for n in gone if n % 40 == 0]
        assert traces(empty, ends[2])
        empty.remove([number + 1 for number in gone])
        assert traces(empty, *ends) == []
    assert found(empty, words[2]) == [2]


def test_an_index_of_another_revision_is_built_again(empty, monkeypatch):
    add_reports(empty, ["A cyst.", "A stone."])
    monkeypatch.setattr(reports, "REVISION", "later")
    assert empty.check().repaired == ["the index of reports"]
    monkeypatch.setattr(reports, "REVISION", "later still")
    empty.remove(1)
    assert (found(empty, "cyst OR stone"), traces(empty, b"cyst")) == ([1], [])


def test_the_reports_of_a_format_1_archive_are_searchable_once_it_is_opened(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "store/format-1", tmp_path / "old")
    with closing(sqlite3.connect(folder / "likecase.sqlite")) as old, old:
        old.execute(
            "UPDATE images SET layers = NULL, fields = json_set(fields, '$.report', 'A cyst.')"
            " WHERE id = 1"
        )
        old.execute("INSERT INTO terms VALUES (9999, 'report', 'A cyst.', 'a cyst.', 1)")
        old.execute("INSERT INTO postings VALUES (9999, 1)")
    with Archive(folder) as archive:
        assert [hit.id for hit in archive.search(Query(text="cysts"))] == [1]


def test_mean_f1_against_the_human_coding_stays_above_85(empty, data):
    rows = read_reports((data / "chest-reports.csv").parent)
    add_reports(empty, list(map(text_of, rows)))
    assert np.mean(list(f1_scores(empty, rows, range(len(rows))).values())) > 85
