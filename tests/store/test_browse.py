from collections import Counter

import numpy as np
import pytest

from likecase import Archive, QueryError
from likecase.store import browse


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    """Series that are interleaved, some of no patient, with one id at two issuers."""
    random = np.random.default_rng(0)
    series = random.integers(0, 40, 300)
    columns = {
        "path": [f"{number}.png" for number in range(300)],
        "series": series.tolist(),
        "patient": [f"p{each % 7}" if each % 5 else None for each in series],
        "issuer": [("north", None)[each % 2] for each in series],
        "site": random.choice(["a", "b", "c"], 300).tolist(),
        "grade": random.integers(1, 5, 300).tolist(),
    }
    with Archive(tmp_path_factory.mktemp("browse") / "archive") as archive:
        archive.add_vectors(random.normal(size=(300, 8)), columns)
        yield archive


def group_of(hit, per):
    patient = hit.fields.get("patient") and (hit.fields["patient"], hit.fields.get("issuer"))
    return {"image": hit.id, "series": hit.series, "patient": patient or hit.series}[per]


@pytest.mark.parametrize("per", ["image", "series", "patient"])
@pytest.mark.parametrize("where", [None, {"site": "a", "grade": (2, 4)}, {"site": "nowhere"}])
def test_pages_hold_every_group_once_in_the_order_of_adding(shuffled, per, where, monkeypatch):
    monkeypatch.setattr(browse, "BATCH", 16)
    hits = [shuffled.get(image) for image in shuffled.ids(where=where)]
    groups, after = [], 0
    while after is not None:
        page = shuffled.browser.page(per, where=where, after=after, limit=7)
        groups, after = groups + page.groups, page.after
        assert page.images == len(hits)
    expected = Counter(group_of(hit, per) for hit in hits)
    assert [(group_of(each.cover, per), each.images) for each in groups] == list(expected.items())
    assert {each.cover.id for each in groups} <= {hit.id for hit in hits}
    assert sum(each.series for each in groups) == len({(group_of(h, per), h.series) for h in hits})


@pytest.mark.parametrize("where", [{}, {"site": "a"}, {"site": ["a", "b"], "grade": 2}])
def test_a_field_is_counted_under_the_filters_on_the_others(shuffled, where):
    facets = {facet.field: facet for facet in shuffled.browser.facets(where=where, limit=3)}
    for name in ("site", "grade", "patient"):
        others = {other: where[other] for other in where if other != name}
        values = [shuffled.get(image).fields.get(name) for image in shuffled.ids(where=others)]
        expected = Counter(filter(None, values))
        assert facets[name].distinct == len(expected)
        assert all(expected[value] == count for value, count in facets[name].counts)
        assert [n for _, n in facets[name].counts] == [n for _, n in expected.most_common(3)]


def test_counts_follow_a_new_label(archive):
    where = {"modality": archive.get(1).fields["modality"]}
    for value in ("before", "after"):
        archive.label(1, {"seen": value})
        [seen] = [facet for facet in archive.browser.facets(where=where) if facet.field == "seen"]
        assert seen.counts == [(value, 1)]
    with pytest.raises(QueryError, match="no field 'colour'"):
        archive.browser.facets(where={"colour": "red"})


def test_a_series_is_shown_by_its_middle_slice(archive):
    for group in archive.browser.page("series", limit=5).groups:
        assert group.cover.id == archive.series(group.cover.id)[1].id
