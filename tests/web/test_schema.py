import os
import subprocess
import sys
from operator import add, or_
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from likecase.search.options import Method, Per

EXAMPLES = int(os.environ.get("LIKECASE_EXAMPLES", "12"))


def test_no_generated_request_fails_the_server_or_breaks_the_schema(archive, serve, tmp_path):
    archive.collections.create("first")
    served = serve(archive)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{served.address}/openapi.json"),
        *("--header", f"Authorization: Bearer {served.token}", "--checks", checks),
        *("--phases", "fuzzing", "--max-examples", str(EXAMPLES)),
        *("--generation-deterministic", "--suppress-health-check", "all", "--no-color"),
        # Each would start a decoder for bytes that are no image, which other tests cover.
        *("--exclude-path", "/api/uploads", "--exclude-path", "/api/masks"),
    ]
    environment = os.environ | {"NO_PROXY": "127.0.0.1"}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_no_odd_search_with_a_real_image_fails_the_server(archive, api):
    """What is generated from the schema seldom gets as far as a search."""
    archive.learn("finding")
    coordinate = st.integers(-2, 130) | st.floats(-1e6, 1e6)
    ring = st.lists(st.tuples(coordinate, coordinate), min_size=1, max_size=5)
    shapes = st.one_of(
        st.just({}),
        st.fixed_dictionaries({"box": st.tuples(*[st.floats(0, 60)] * 2, *[coordinate] * 2)}),
        st.fixed_dictionaries({"outlines": st.lists(ring, max_size=2)}),
    )
    stored = st.dictionaries(
        st.sampled_from(["image", "region"]), st.integers(1, 12), min_size=1, max_size=1
    )
    vectors = st.sampled_from([[0.0] * 384, [1e308] * 384, [1.0] * 384, [1.0]])
    subjects = st.builds(or_, stored | st.fixed_dictionaries({"vector": vectors}), shapes)
    filters = st.builds(
        add, st.sampled_from(["age=", "age>=", "date<=", "body~"]), st.text(max_size=6)
    )
    choices = {
        "series": st.booleans(),
        "frame": st.integers(0, 1),
        "like": st.lists(subjects, max_size=2),
        "unlike": st.lists(subjects, max_size=2),
        "threshold": st.floats(0, 1e308),
        "where": st.lists(filters, max_size=2),
        "same_patient": st.booleans(),
        "per": st.sampled_from(get_args(Per)),
        "learned": st.just("finding"),
        "weights": st.lists(st.floats(-1e308, 1e308), min_size=8, max_size=8),
        "narrow": st.booleans() | st.text(max_size=4),
    }
    option = st.one_of(st.fixed_dictionaries({name: each}) for name, each in choices.items())

    @settings(max_examples=12 * EXAMPLES)
    @given(subjects, st.sampled_from([None, *get_args(Method)]), option, option)
    def search(subject, method, first, second):
        body = subject | {"method": method} | first | second
        assert api.post("search/export?format=html", json=body).status_code < 500

    search()
