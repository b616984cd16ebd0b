"""However a collection is cut up, a federation gives the hits of one archive that holds it all."""

import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likecase import Archive, Federation, Query, QueryError
from likecase.evaluation.simulation import simulate_patient, write_series
from tests.federation.parts import assert_same, part_of, served
from tests.io.files import nifti_bytes, save

ROWS = 60
SENTENCES = [
    "Small pleural effusion.",
    "No pleural effusion.",
    "Possible nodule.",
    "There is a nodule in the left upper lobe, and an effusion.",
    "Cardiomegaly.",
]
FILTERS = [
    None,
    {"site": "north"},
    {"Age": (30, 60)},
    {"age": {"min": np.int64(50)}, "site": ["north", "south"]},
    {"rare": 1},
    {"patient": ["P1", "P2"]},
]
WORDS = [None, None, "effusion", "nodule OR cardiomegaly", "effusion NOT nodule", "no effusion"]


def outcome(search, query, options):
    try:
        return search(query, **options)
    except QueryError as error:
        return str(error)


def assert_alike(sites, whole, theirs, ours, options, *, series=False, **more):
    """Compare two searches, either of which may be refused."""
    expected = outcome(whole.search_series if series else whole.search, ours, options)
    found = outcome(sites.search_series if series else sites.search, theirs, options)
    if isinstance(expected, str):
        assert isinstance(found, str), expected
    else:
        assert_same(found, expected, **more)
    return found, expected


@pytest.fixture(scope="module", params=range(3))
def vectors(request, tmp_path_factory):
    """Rows dealt out at random, so that patients and series lie across three members."""
    random, folder = np.random.default_rng(request.param), tmp_path_factory.mktemp("vectors")
    matrix, owners = random.normal(size=(ROWS, 8)), random.integers(3, size=ROWS)
    patients, visits = random.integers(14, size=ROWS), random.integers(2, size=ROWS)
    columns = {
        "path": [f"/data/{row}.png" for row in range(ROWS)],
        "patient": [f"P{each % 11}" if each else None for each in patients],
        "issuer": [["H1", "H2"][each // 11] if each else None for each in patients],
        "series": [
            f"S{visit}" if each else None for each, visit in zip(patients, visits, strict=True)
        ],
        "site": random.choice(["north", "south", "east"], ROWS).tolist(),
        "age": random.integers(20, 80, ROWS).tolist(),
        "rare": [1 if owner == 0 and row % 2 else None for row, owner in enumerate(owners)],
        # The last member has no reports.
        "report": [
            " ".join([*random.choice(SENTENCES, 2), f"Case {row}."]) if owner < 2 else None
            for row, owner in enumerate(owners)
        ],
    }
    with ExitStack() as stack:
        whole, *parts = (stack.enter_context(Archive(folder / name)) for name in "wabc")
        whole.add_vectors(matrix, columns)
        held = {}
        for number, part in enumerate(parts):
            rows = np.flatnonzero(owners == number)
            part.add_vectors(matrix[rows], {n: [c[r] for r in rows] for n, c in columns.items()})
            held |= {row: ("abc"[number], image) for image, row in enumerate(rows, 1)}
        members = {"a": folder / "a", "b": stack.enter_context(served(parts[1])), "c": parts[2]}
        sites = stack.enter_context(Federation(members))
        yield SimpleNamespace(whole=whole, sites=sites, held=held, matrix=matrix)


rows = st.integers(0, ROWS - 1)
options = st.fixed_dictionaries(
    {"per": st.sampled_from(["image", "series", "patient"]), "where": st.sampled_from(FILTERS)}
).flatmap(
    lambda some: st.tuples(
        st.sampled_from([{"k": 1}, {"k": 7}, {"k": ROWS}, {"threshold": 0.9}]),
        st.sampled_from([{}, {"other_patients": True}, {"same_patient": True}]),
    ).map(lambda more: some | more[0] | more[1])
)


@given(rows, st.booleans(), st.sampled_from(WORDS), st.lists(rows, max_size=2), options)
def test_vectors_filters_groups_patients_and_feedback(vectors, row, stored, text, judged, options):
    def query(example):
        like, unlike = [example(each) for each in judged[:1]], list(map(example, judged[1:]))
        if stored:
            return Query(example(row), text=text, like=like, unlike=unlike)
        vector = vectors.matrix[row] + 0.5
        return Query(vector, text=text, patient=f"P{row % 12}", like=like, unlike=unlike)

    theirs, ours = query(lambda at: vectors.sites.get(*vectors.held[at])), query(lambda at: at + 1)
    assert_alike(vectors.sites, vectors.whole, theirs, ours, options)


@settings(max_examples=25)
@given(st.sampled_from(WORDS[2:]), rows, options)
def test_words_are_weighed_by_their_rarity_in_all_members(vectors, text, row, options):
    query = Query(text=text, patient=f"P{row % 12}")
    assert_alike(vectors.sites, vectors.whole, query, query, options)


@pytest.fixture(scope="module")
def scans(indexed, tmp_path_factory):
    """Whole series in three members. Each patient has two, and one series is in two members."""
    folder = tmp_path_factory.mktemp("scans")
    scan = simulate_patient(1, seed=6, slices=4, size=128)
    files = write_series(scan, folder / "new")
    mask = save(folder / "lesion.nii", nifti_bytes(scan.lesion.astype(np.uint8)))
    volume = save(folder / "volume.nii", nifti_bytes(scan.pixels))
    with ExitStack() as stack:
        whole = stack.enter_context(Archive(shutil.copytree(indexed, folder / "whole")))
        series = {}
        for image in whole.ids():
            series.setdefault(whole.get(image).series, []).append(image)
        series = sorted(series.values(), key=lambda own: whole.get(own[0]).path)
        for number, own in enumerate(series):
            whole.label(own, {"patient": f"P{number % 12}", "date": f"20{number:02}-01-01"})
            whole.label(own, {"outlined": len({each.image for each in whole.regions(own)}) == 3})
        dealt = np.random.default_rng(1).permutation(len(series)).reshape(3, -1)
        kept = {n: [i for s in own for i in series[s]] for n, own in zip("abc", dealt, strict=True)}
        kept["c"] += series[dealt[0, 0]]
        parts = {n: stack.enter_context(part_of(whole, folder / n, kept[n])) for n in kept}
        sites = Federation(parts | {"b": stack.enter_context(served(parts["b"]))})
        yield SimpleNamespace(
            whole=whole,
            sites=stack.enter_context(sites),
            held={image: name for name in "cba" for image in kept[name]},
            new=SimpleNamespace(file=files[1], folder=folder / "new", volume=volume, mask=mask),
            regions=sorted(whole.regions(), key=lambda each: whole.get(each.image).path),
            images=[image for own in series for image in own],
        )


PATIENTS = st.sampled_from([{}, {"other_patients": True}, {"same_patient": True}])
PER = st.sampled_from(["image", "series", "patient"])


@settings(max_examples=25)
@given(st.integers(0, 71), st.booleans(), st.sampled_from([None, "mean"]), PATIENTS, PER)
def test_stored_images_and_their_files(scans, at, by_path, method, patients, per):
    image = scans.images[at]
    hit = scans.sites.get(scans.held[image], image)
    theirs, ours = (scans.whole.get(image).path,) * 2 if by_path else (hit, image)
    options = {"method": method, "per": per, "k": 8} | patients
    expected = scans.whole.search(ours, **options)
    found = scans.sites.search(theirs, **options)
    for each in [*found, *expected]:
        each.details.clear()  # Each member has its own clusters of means.
    assert_same(found, expected)
    assert [scans.held[each.id] in (each.archive, "a") for each in found] == [True] * len(found)


@settings(max_examples=12)
@given(st.integers(0, 1000), PATIENTS, PER)
def test_lesions_among_outlines(scans, at, patients, per):
    region = scans.regions[at % len(scans.regions)]
    theirs = Query(scans.sites.get(scans.held[region.image], region.image), mask=region.mask)
    options = {"method": "region", "per": per, "k": 6} | patients
    assert_alike(scans.sites, scans.whole, theirs, region, options)


@settings(max_examples=7)
@given(st.integers(0, 71), st.sampled_from([None, "image"]), PATIENTS, st.booleans())
def test_stored_series(scans, at, method, patients, judged):
    image, liked = scans.images[at], scans.images[at - 9 : at - 8] * judged
    theirs = Query(
        scans.sites.get(scans.held[image], image),
        like=[scans.sites.get(scans.held[each], each) for each in liked],
    )
    # Where a lesion has to be located, each member does that in its own way.
    where = {"outlined": True} if method is None else None
    options = {"method": method, "k": 5, "where": where} | patients
    with pytest.MonkeyPatch.context() as patch:  # So that no shortlist leaves a slice out.
        patch.setattr("likecase.search.methods.series.focus.LEADS", 72)
        ours = Query(image, like=liked)
        assert_alike(scans.sites, scans.whole, theirs, ours, options, series=True)


def test_a_series_own_outlines_are_not_taken_for_a_lesion_to_follow(scans):
    [image, *_] = scans.whole.ids(where={"outlined": True})
    hit, options = scans.sites.get(scans.held[image], image), {"same_patient": True}
    found = scans.sites.search_series(hit, **options)
    assert (found.method, len(found)) == ("series", 1)
    described = scans.whole.describe(image, method="series")
    assert scans.whole.search(described, **options).method == "series"


def test_a_fault_is_refused_by_members_that_lack_a_filters_field_too(vectors):
    with pytest.raises(QueryError, match="patient is not known"):
        vectors.sites.search(vectors.matrix[0], where={"rare": 1}, other_patients=True)


def test_new_files_series_and_lesions(scans):
    new = scans.new
    for query, options in [
        (new.file, {"other_patients": True}),
        (new.folder, {"per": "patient"}),
        (Query(new.volume, mask=new.mask), {"method": "region"}),
        (Query(new.file, box=(40, 40, 70, 80)), {"method": "shape"}),
    ]:
        found, expected = assert_alike(scans.sites, scans.whole, query, query, options)
        assert found.method == expected.method
        assert len(found) > 3


def test_a_lesion_is_followed_into_other_members(scans):
    followed = set()
    for region in scans.regions[::7]:
        hit = scans.sites.get(scans.held[region.image], region.image)
        found = scans.sites.search(Query(hit, mask=region.mask), same_patient=True)
        expected = scans.whole.search(region, same_patient=True)
        assert [(h.series, h.details["days"]) for h in found] == [
            (h.series, h.details["days"]) for h in expected
        ]
        followed.update(each.archive != hit.archive for each in found)
    assert True in followed


def test_ids_that_only_other_members_link_are_followed(tmp_path):
    """a knows that X is Y, b that Y is Z, and c has only Z."""
    with ExitStack() as stack:
        parts = [stack.enter_context(Archive(tmp_path / name)) for name in "abc"]
        for number, (part, (first, second)) in enumerate(
            zip(parts, ["XY", "YZ", "ZZ"], strict=True)
        ):
            paths = [f"/{number}/own", f"/{number}/other"]
            part.add_vectors(
                [[1, number], [number, -1]], {"path": paths, "patient": [first, number]}
            )
            part.label(1, {"patient": second})
        sites = stack.enter_context(Federation(parts))
        query = Query(np.array([1.0, 0]), patient="X")
        assert {hit.id for hit in sites.search(query, other_patients=True)} == {2}
        assert [hit.id for hit in sites.search(query, same_patient=True)] == [1, 1, 1]
        assert len(sites.search(query, per="patient")) == 4
