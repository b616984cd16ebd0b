"""Search with a whole series: shortlist by slices, then align each candidate in order."""

from likecase.search.methods.series.ranking import search_series

__all__ = ["search_series"]
