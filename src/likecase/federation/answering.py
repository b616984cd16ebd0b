"""What one archive does for a federation, whether it is a folder, a server or a shard."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from likecase.archive import Archive
from likecase.io.entry import opaque_key
from likecase.records import Hit, ImageDescriptors, Query
from likecase.search import engine
from likecase.search.describing import Purpose, describe_for
from likecase.search.options import Options
from likecase.search.patients import fields_in, survey_patients
from likecase.search.probe import Probe
from likecase.search.query import one_slice, resolve
from likecase.search.ranking import neighbours
from likecase.search.survey import Survey
from likecase.store.images import StoredImage


@dataclass(frozen=True)
class Greeting:
    """What a member holds."""

    encoder: str | None
    dimensions: int | None
    images: int


@dataclass(frozen=True, eq=False)
class Request:
    """One search, as every member is asked it."""

    query: Query
    """Its image and its examples are lists of `ImageDescriptors`."""
    options: Options
    whole_series: bool = False
    survey: Survey | None = None
    """The sum of the members' answers so far, if the search depends on the collection."""

    @property
    def slices(self) -> list[ImageDescriptors]:
        return self.query.image or []  # type: ignore[return-value]

    @property
    def has_lesion(self) -> bool:
        return any(len(each.parts) for each in self.slices)

    @property
    def is_series(self) -> bool:
        several = len(self.slices) > 1 and engine.compares_series(self.options)
        return self.whole_series or several

    @property
    def has_feedback(self) -> bool:
        """A series' examples are compared with each candidate alone, and do not count."""
        return bool(self.slices and (self.query.like or self.query.unlike) and not self.is_series)

    @property
    def names_patient(self) -> bool:
        return self.options.other_patients or self.options.same_patient

    @property
    def needs_survey(self) -> bool:
        filtered = bool(self.options.where) or self.query.text is not None
        return filtered or self.names_patient or self.has_lesion or self.has_feedback


class GroupedHit(NamedTuple):
    """A hit, with the keys of the image, series or patient that it stands for."""

    hit: Hit
    groups: frozenset[str]
    """Opaque keys. Of the hits that share one, one archive would have given only the best."""


class SearchAnswer(NamedTuple):
    """One member's hits, and the method that ranked them."""

    method: str
    found: list[GroupedHit]


class Answerer:
    """Answers a federation's questions from one archive, without asking any other."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self._catalog = archive, archive.catalog

    def greet(self) -> Greeting:
        with self._catalog.read():
            descriptors = self._catalog.descriptors
            return Greeting(descriptors.name, descriptors.dimensions, len(self._catalog))

    def get(self, image: int) -> Hit:
        return self.archive.get(image)

    def describe(self, query: Query, purpose: Purpose) -> list[ImageDescriptors]:
        with self._catalog.read():
            return describe_for(self.archive.context, query, purpose)

    def survey(self, request: Request) -> Survey:
        """Say what this archive holds that bears on how the others rank."""
        catalog, query = self._catalog, request.query
        context = self.archive.context._replace(survey=request.survey)
        with catalog.read():
            found = Survey(fields=fields_in(catalog, request.options.where))
            if query.text is not None:
                from likecase.search.methods.text import survey_reports

                found += survey_reports(catalog, query.text)
            probes = resolve(context, query) if request.slices else []
            if request.has_lesion:
                found += _survey_outlines(one_slice(probes))
            if request.names_patient:
                found += survey_patients(context, probes, query.patient)
            if request.has_feedback and request.survey:
                options = engine.with_words(context, query, request.options)
                search = engine.prepare(probes, query, options)
                near = neighbours(engine.method_ranker(search), search.probe)
                found += Survey(neighbours=tuple(near))
            return found

    def search(self, request: Request) -> SearchAnswer:
        context = self.archive.context._replace(survey=request.survey)
        with self._catalog.read():
            method, hits = engine.search(
                context, request.query, request.options, whole_series=request.whole_series
            )
            per = request.options.per
            by_study = method == "follow" or (per == "series" and not request.slices)
            stored = self._catalog.images.fetch([hit.id for hit in hits])
            groups = (self._groups(image, "study" if by_study else per) for image in stored)
            return SearchAnswer(method, list(map(GroupedHit, hits, groups)))

    def _groups(self, image: StoredImage, per: str) -> frozenset[str]:
        """Return keys for an image and its group that are the same in every archive."""
        catalog = self._catalog
        content = image.digest or catalog.image_vectors.fetch([image.id]).tobytes()
        groups = {opaque_key(image.path, image.frame, content)}
        # Other series are known by their paths, which may name other files on another machine.
        if per != "image" and (image.uid or (not image.digest and "series" in image.fields)):
            series, study = catalog.images.keys_of(image.series)
            groups.add((study or series) if per == "study" else series)
        if per == "patient" and image.patient:
            groups.update(opaque_key(*each) for each in catalog.patients.ids_of([image.id]))
        return frozenset(groups)


def _survey_outlines(probe: Probe) -> Survey:
    if not len((outlines := probe.catalog.descriptors.outlines()).ids):
        return Survey()
    whole = probe.lesion.whole if probe.copies and outlines.seen.any() else None
    vector = () if whole is None else tuple(whole.tolist())
    return Survey(has_outlines=True, spans_slices=outlines.spans_slices, whole_lesion=vector)


def without_ids(request: Request) -> Request:
    """Return a request for the members that do not hold its query."""
    if not any(each.stored_as for each in request.slices):
        return request
    return replace(request, query=replace(request.query, image=untied(request.slices)))


def untied(slices: list[ImageDescriptors]) -> list[ImageDescriptors]:
    """Return descriptors without the ids that tie them to one archive."""
    return [replace(each, stored_as=None) for each in slices]
