"""Turn a query into plain descriptors, for any archive that has the same encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from likecase.records import Example, ImageDescriptors, Query, Region
from likecase.search.probe import Probe, SearchContext
from likecase.search.query import as_query, one_slice, resolve


@dataclass(frozen=True, kw_only=True)
class Purpose:
    """The search that a query is described for. What that search does not ask is left out."""

    whole_series: bool = False
    """Whether a stored image stands for its series."""
    as_series: bool = False
    """Whether several slices are compared as a series, and not by the one with the largest mask."""
    outlined: bool = False
    """Whether a stored series brings its outlines."""
    shapes: bool = False
    follows: bool = False
    """Whether a lesion, if there is one, is to be followed through its patient's studies."""
    identified: bool = False
    """Whether the patient's ids are needed."""


def describe(context: SearchContext, given: Query | Example, method: str | None) -> Query:
    """Return a query that serves any search. Call it inside `Catalog.read`."""
    query = as_query(given)
    if query.image is None:
        return query
    probes = resolve(context, query, whole_series=method == "series")
    if (method == "series" or (method is None and len(probes) > 1)) and not _has_mask(probes):
        from likecase.search.methods.series.query import with_stored_outlines

        probes, _ = with_stored_outlines(probes)
    near = _near_mask(probes)
    return Query(
        [
            probe.described(shapes=method == "shape", close_up=index in near)
            for index, probe in enumerate(probes)
        ],
        text=query.text,
        patient=query.patient,
        like=[describe(context, each, method) for each in query.like],
        unlike=[describe(context, each, method) for each in query.unlike],
    )


def describe_for(context: SearchContext, query: Query, purpose: Purpose) -> list[ImageDescriptors]:
    """Describe a query's image for one search. Only the slices that it looks at are encoded.

    Those that this archive holds say under which id. Call it inside `Catalog.read`.
    """
    probes = resolve(context, query, whole_series=purpose.whole_series)
    if purpose.follows and _has_mask(probes):
        found = _for_following(probes, query)
    elif purpose.whole_series or (purpose.as_series and len(probes) > 1):
        found = _for_series(probes, outlined=purpose.outlined)
    else:
        found = _for_one_slice(probes, shapes=purpose.shapes)
    if purpose.identified:
        return found
    return [replace(each, patient_ids=()) for each in found]


def _for_one_slice(probes: Sequence[Probe], *, shapes: bool) -> list[ImageDescriptors]:
    chosen = one_slice(probes)
    if shapes and chosen.mask is None:
        from likecase.search.methods.shape.matching import with_stored_shapes

        return [_with_stored_id(chosen, with_stored_shapes(chosen))]
    near = _near_mask(probes) | {probes.index(chosen)}
    return [
        _with_stored_id(
            probe, probe.described(close_up=True) if index in near else probe.identity()
        )
        for index, probe in enumerate(probes)
    ]


def _for_series(given: Sequence[Probe], *, outlined: bool) -> list[ImageDescriptors]:
    from likecase.search.methods.series.query import prepare

    series = prepare(given, outlined=outlined)
    vectors = dict(zip(series.sample.slices.tolist(), series.sample.vectors, strict=True))
    near = _near_mask(series.probes) | {int(series.areas.argmax())}
    own = []
    for index, probe in enumerate(series.probes):
        if index in near and len(probe.parts):
            own.append(probe.described(close_up=True))
        elif index in vectors:
            codes = series.packed_patches(index)
            own.append(replace(probe.identity(), vector=vectors[index], codes=codes))
        else:
            own.append(probe.identity())
    # Loose pictures are a series by their pixels, which stay here.
    chosen = {
        at: replace(each, series=own[0].series)
        for at, each in zip(series.indices, own, strict=True)
    }
    return [
        _with_stored_id(probe, chosen.get(at) or probe.identity()) for at, probe in enumerate(given)
    ]


def _for_following(probes: Sequence[Probe], query: Query) -> list[ImageDescriptors]:
    from likecase.search.methods.series.follow import date_of, in_its_series

    lesion = one_slice(probes)
    series, at = in_its_series(lesion, probes, query)
    slices = [lesion if index == at else probe for index, probe in enumerate(series.probes)]
    found = _for_series(slices, outlined=False)
    label = query.image.label if isinstance(query.image, Region) else None
    found[at] = replace(found[at], date=date_of(lesion), label=label)
    return found


def _with_stored_id(probe: Probe, described: ImageDescriptors) -> ImageDescriptors:
    return replace(described, stored_as=probe.stored.id if probe.stored else None)


def _has_mask(probes: Sequence[Probe]) -> bool:
    return any(len(probe.parts) for probe in probes)


def _near_mask(probes: Sequence[Probe]) -> set[int]:
    """Return the slices that a lesion search sees close up: the mask's largest, and two beside."""
    largest = probes.index(one_slice(probes)) if _has_mask(probes) else None
    return set() if largest is None else {largest - 1, largest, largest + 1}
