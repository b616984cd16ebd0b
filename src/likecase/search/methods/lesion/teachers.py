"""Gather the examples that sharpen a search among unoutlined images."""

from likecase.arrays import Integers
from likecase.features.lesion.teaching import MOST_TEACHERS, choose_teachers
from likecase.search import patients
from likecase.search.methods.lesion.outlined import RegionRanker
from likecase.search.options import Options
from likecase.search.ranking import Search, image_distances


def teaching_outlines(search: Search) -> Integers:
    """Return the archive's outlines that are like the query, whatever its filter lets be a hit.

    The query's own patient never teaches, so no evaluation can flatter itself by that.
    """
    outlines = search.catalog.descriptors.outlines()
    allowed = search.teachers.allows(outlines.images)
    if not allowed.any():
        return outlines.ids[:0]
    others = patients.select([search.probe], Options(other_patients=True), strict=False)
    allowed &= others.allows(outlines.images)
    if not allowed.any():
        return outlines.ids[:0]
    found = RegionRanker(search).nearest(2 * MOST_TEACHERS, allowed)
    return found.region_ids[choose_teachers(found.distances, image_distances(search, found.images))]
