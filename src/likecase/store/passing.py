"""The ids that pass a filter."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likecase.arrays import Booleans, Integers, contains

WIDE = 0.02
"""The share of all ids from which marking them is much quicker than sorting them."""


class Passing:
    """A set of ids, kept as several lists and sorted only on demand.

    Sorting a wide range's ids would take longer than the search.
    """

    def __init__(self, lists: Sequence[Integers]) -> None:
        """Take one or more lists. Each ascends, and no two share an id."""
        self._lists, self._count = lists, sum(map(len, lists))
        self._end = 1 + max((int(each[-1]) for each in lists if len(each)), default=0)
        self.is_wide = len(lists) > 1 and self._count > WIDE * self._end

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        """The most memory that it can take: its lists, their sorted copy, and its marks."""
        copies = 1 if len(self._lists) == 1 else 2
        return copies * 8 * self._count + self.is_wide * (self._end + 1)

    @cached_property
    def ids(self) -> Integers:
        """Ascending."""
        if len(self._lists) == 1:
            return self._lists[0]
        # The narrowest type is the quickest to sort.
        narrow = np.min_scalar_type(max(self._end, 2**16))
        return np.sort(np.concatenate(self._lists, dtype=narrow, casting="unsafe")).astype(np.int64)

    @cached_property
    def marks(self) -> Booleans:
        """By id. The last is False, and stands for all that are higher."""
        marks = np.zeros(self._end + 1, bool)
        marks[np.concatenate(self._lists)] = True
        return marks

    def holds(self, ids: Integers) -> Booleans:
        """Tell which of some ids pass."""
        return self.marks.take(ids, mode="clip") if self.is_wide else contains(self.ids, ids)
