import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive
from tests.ingest.contents import mask, outlines, picture, table
from tests.io.files import ct_slice, save_series


def stored_on(archive, name):
    """Return how many records of each kind hold a field."""
    counts = {
        kind: sum(
            any(name in layer for layer in json.loads(fields).values())
            for fields in archive.catalog.db.column(f"SELECT fields FROM {kind}")
        )
        for kind in ("identities", "studies", "series", "images")
    }
    return {kind: count for kind, count in counts.items() if count}


def test_a_field_is_stored_once_where_it_belongs(empty, tmp_path):
    for series in range(2):
        tags = {"AccessionNumber": "0042", "PatientSex": "F", "SeriesInstanceUID": f"2.{series}"}
        save_series(tmp_path / f"{series}", [ct_slice(3 * series + i, **tags) for i in range(3)])
    empty.add(tmp_path)
    empty.add(
        table(tmp_path / "cases.csv", "path,report,phase", "0,No effusion.,a", "1,No effusion.,b")
    )
    empty.label(1, {"key": "yes"})
    assert {
        name: stored_on(empty, name) for name in ("sex", "accession", "report", "phase", "key")
    } == {
        "sex": {"identities": 1},
        "accession": {"studies": 1},
        "report": {"studies": 1},
        "phase": {"series": 2},
        "key": {"images": 1},
    }
    assert len(empty.ids(where={"accession": "0042", "report": "No effusion.", "phase": "a"})) == 3


VALUES = st.sampled_from([None, 1, 1.0, "one", "two"])
CHANGES = st.tuples(
    st.sampled_from(["add", "label", "remove"]),
    st.sets(st.integers(0, 5), min_size=1),
    st.dictionaries(st.sampled_from(["a", "date", "sex", "patient"]), VALUES, min_size=1),
)


@given(st.lists(CHANGES, max_size=7))
def test_each_image_shows_its_own_fields_whatever_its_series_shares(tmp_path_factory, changes):
    given_, labels = {}, {}
    with Archive(tmp_path_factory.mktemp("shared")) as archive:
        for change, frames, values in changes:
            if isinstance(values.get("patient"), int | float):
                values["patient"] = "1"
            ids = {archive.get(image).frame: image for image in archive.ids()}
            held = [frame for frame in frames if frame in ids]
            if change == "add":
                columns = {name: [value] * len(frames) for name, value in values.items()}
                place = {"path": ["/v"] * len(frames), "frame": list(frames)}
                archive.add_vectors(np.ones((len(frames), 2)), place | columns)
                given_ |= dict.fromkeys(frames, values)
            elif change == "label":
                archive.label([ids[frame] for frame in held], values)
                labels |= {frame: labels.get(frame, {}) | values for frame in held}
            else:
                archive.catalog.filing.delete([ids[frame] for frame in held])
                for frame in held:
                    del given_[frame]
                    labels.pop(frame, None)
            for hit in map(archive.get, archive.ids()):
                layers = given_[hit.frame], labels.get(hit.frame, {})
                assert hit.fields == {
                    n: v for own in layers for n, v in own.items() if v is not None
                }
        assert (len(archive), archive.check().repaired) == (len(given_), [])


def test_editing_one_table_leaves_what_another_gave(empty, tmp_path):
    picture(tmp_path / "a.png")
    mask(tmp_path / "m.png", (1, 1, 6, 6))

    def shown_after(name, header, row):
        empty.add(table(tmp_path / name, f"path,{header}", f"a.png,{row}"))
        return [empty.get(1).fields.get(each) for each in ("grade", "site")], len(outlines(empty))

    assert shown_after("1.csv", "grade,site,mask", "1,A,m.png") == ([1, "A"], 1)
    assert shown_after("2.csv", "grade,mask", "2,m.png") == ([2, "A"], 1)
    assert shown_after("1.csv", "grade,site,mask", "1,B,") == ([2, "B"], 1)
    assert shown_after("1.csv", "grade,site", "3,B") == ([3, "B"], 1)
    assert shown_after("1.csv", "site", "B") == ([2, "B"], 1)
    assert shown_after("2.csv", "other", "x") == ([None, "B"], 0)


@pytest.mark.parametrize(
    ("cells", "condition", "ids"),
    [
        (["2024-03-14", "2025-01-20", 2019, 2025, "?"], {"min": "2024-03"}, [1, 2, 4]),
        (["2024-03-14", "2025-01-20", 2019, 2024, 45000], {"min": "2024"}, [1, 2, 4]),
        (["2024-03-14", "2025-01-20", 2019, 2024, 45000], {"max": "2024-06"}, [1, 3]),
        ([2018, 2019, "2020-05-01"], (2019, 2020), [2, 3]),
        ([900, 1500, 3500, "2024-01-05"], {"min": 1200}, [2, 3]),
        ([40, 60, "2024-01-05", "unknown"], (50, 70), [2]),
    ],
)
def test_an_odd_cell_does_not_change_what_a_range_means(empty, cells, condition, ids):
    empty.add_vectors(np.ones((len(cells), 2)), {"path": ["/v"] * len(cells), "when": cells})
    assert empty.ids(where={"when": condition}) == ids
