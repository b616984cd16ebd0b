from contextvars import copy_context

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from likecase.store.conflicts import ConflictError, last_seen

STEP = st.tuples(
    st.sampled_from("ab"), st.sets(st.integers(1, 3), min_size=1), st.sampled_from([None, 1, 2])
)


def test_a_label_is_refused_exactly_when_it_would_replace_another_persons(empty):
    empty.add_vectors(np.eye(3), {"path": ["/a", "/b", "/c"]})

    def label(user, images, value):
        last_seen.set(0)
        with empty.acting_as(user):
            try:
                empty.label(sorted(images), {"grade": value})
            except ConflictError:
                return False
        return True

    @given(st.lists(STEP, max_size=6))
    def check(steps):
        empty.label([1, 2, 3], {"grade": None})
        held = dict.fromkeys([1, 2, 3], (None, None))
        for user, images, value in steps:
            changed = [image for image in images if held[image][1] != value]
            harmless = all(held[n][1] is None or held[n][0] == user for n in changed)
            assert copy_context().run(label, user, images, value) == harmless
            if harmless:
                held |= dict.fromkeys(changed, (user, value))
            assert [empty.get(n).fields.get("grade") for n in held] == [v for _, v in held.values()]

    check()
