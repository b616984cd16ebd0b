"""List what is new or corrected in a PACS, and withdraw what it has deleted.

The catalog remembers what the PACS said of each study, so a study's series and instances are listed
only when that changes, and once a day. Nothing is withdrawn for being left out of a listing: the
listing must be whole, and the PACS must then deny having it when it is asked by UID.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import accumulate

from likecase.errors import NotAnImageError, QueryError, ReadError, UnavailableError
from likecase.ingest.admission import ERASED, admitted
from likecase.ingest.discover import is_current, no_files_error
from likecase.ingest.displaced import stranded_work
from likecase.ingest.pacs_deletions import withdraw
from likecase.ingest.pacs_retrieval import DimseRetrieval, Retrieval, WebRetrieval
from likecase.io.entry import opaque_key
from likecase.io.remote import is_dicomweb, pacs_at
from likecase.io.remote.listed import ListedFile, PacsFilter
from likecase.io.remote.query import (
    KEYS,
    SERIES,
    SERIES_HEADER,
    STUDIES,
    STUDY_COUNTS,
    STUDY_HEADER,
    Contents,
    Match,
    Uids,
    address_of,
    contents_of,
    count_in,
    look_up,
    split_address,
)
from likecase.io.remote.retrying import UnreachableError
from likecase.io.remote.studies import StudyList, list_studies
from likecase.patient_ids import PatientId
from likecase.records import Problem
from likecase.store.catalog import Catalog
from likecase.store.fields import HEADER
from likecase.store.pacs_studies import KnownSeries, KnownStudy
from likecase.workers.jobs import Job
from likecase.workers.pool import WorkerPool

RELIST_SECONDS = 86_400
RELISTED_A_RUN = 50
DELETIONS = 10
"""So many studies may go in one run, or a tenth of all. More is likelier a fault of the PACS."""
NAMESAKES = 10
"""An accession number that more studies have is a placeholder, which a link must not fetch."""
RECENT_SERIES = 190
"""The series of the latest studies are asked for in each run, up to what fits into one page."""

Series = dict[str, KnownSeries]
Files = Iterator[ListedFile | ReadError]


class PacsListing:
    """Lists what is to be read from a PACS, or from one study, series or instance of it."""

    def __init__(
        self,
        catalog: Catalog,
        workers: WorkerPool,
        url: str,
        narrowing: PacsFilter,
        *,
        sync: bool,
        tick: Callable[[], None],
    ) -> None:
        """Prepare to list. Only `sync` withdraws anything. `tick` may raise to stop the listing."""
        self._catalog, self._url, self._narrowing = catalog, url, narrowing
        self._sync, self._tick = sync, tick
        self._base, self._named = split_address(url)
        self._pacs = pacs_at(self._base)
        self._retrieval: Retrieval = (
            WebRetrieval(catalog, workers, self._base, sync=sync)
            if is_dicomweb(url)
            else DimseRetrieval(catalog, workers, self._pacs, tick)  # type: ignore[arg-type]
        )
        self._ledger = catalog.pacs_studies
        self._known: dict[str, KnownStudy] = {}
        self._most_deletions = _most_deletions()
        self._follows_deletions = sync and self._most_deletions != 0
        self.withdrawn: list[int] = []
        """The sources of what was withdrawn."""

    def __iter__(self) -> Files:
        with closing(self._pacs):
            try:
                yield from self._files()
            except ReadError as error:
                yield type(error)(self._url, error.reason)

    def stranded(self) -> list[Problem]:
        """Return what the PACS has deleted, and the archive keeps for the work done on it."""
        is_whole = self._sync and not (self._named or self._narrowing.accession)
        images = self._catalog.images.displaced() if is_whole else []
        return [stranded_work(image) for image in images if self._retrieval.covers(image.path)]

    def _files(self) -> Files:
        only, asked = next(iter(self._named), None), opaque_key(self._base, self._narrowing)
        self._known = self._ledger.of(self._base, only and opaque_key(only))
        proof = self._ledger.proof(asked)
        found = list_studies(self._pacs, self._narrowing, only=only, proof=proof)
        yield from found.problems
        if not (found.studies or found.problems):
            yield no_files_error(self._url, self._narrowing)
        if self._sync and self._narrowing.accession and len(found.studies) > NAMESAKES:
            reason = f"{len(found.studies):,} studies have that accession number; use the UID"
            raise UnavailableError(self._url, reason)
        if only or self._narrowing.accession:
            due = set(found.studies)
        else:
            if found.proof != proof:
                with self._catalog.write():
                    self._ledger.set_proof(asked, found.proof)
            due = self._overdue(found)
            if self._follows_deletions:
                yield from self._drop_deleted(found, due)
            due |= self._with_other_series(found.studies)
        # The latest first, since a large PACS takes days.
        for match in sorted(found.studies.values(), key=lambda m: m["StudyDate"], reverse=True):
            self._tick()
            uid = match[KEYS[STUDIES]]
            try:
                yield from self._study(match, is_due=uid in due)
            except ReadError as error:
                if isinstance(error, UnreachableError):
                    look_up(self._pacs, (uid,))  # If that is answered, only this study is at fault.
                yield UnavailableError(address_of(self._base, (uid,)), error.reason)

    # The studies as a whole

    def _overdue(self, found: StudyList) -> set[str]:
        """Return some of the studies that were listed long ago, since not every change shows."""
        studies = (
            s for s in self._known.values() if self._follows_deletions or s.uid in found.studies
        )
        late = [study for study in studies if abs(time.time() - study.listed) > RELIST_SECONDS]
        return {study.uid for study in sorted(late, key=lambda s: s.listed)[:RELISTED_A_RUN]}

    def _drop_deleted(self, found: StudyList, due: set[str]) -> Iterator[ReadError]:
        """Withdraw the studies that are gone, and add to `found` those that were only unlisted."""
        if found.problems:
            return
        unlisted = {uid: study for uid, study in self._known.items() if uid not in found.studies}
        absent = [uid for uid, study in unlisted.items() if self._was_asked_for(study)]
        # Those that other options or a link brought in are looked after too, as they fall due.
        others = {uid: look_up(self._pacs, (uid,)) for uid in due & unlisted.keys() - set(absent)}
        if (most := self._most_deletions) is None:
            has_any = found.studies or any(others.values())
            most = max(DELETIONS, len(self._known) // 10) if has_any else 0
        if len(absent) > most:
            yield UnavailableError(
                self._base,
                f"the PACS no longer lists {len(absent):,} of {len(self._known):,} studies, so "
                "none is dropped; if that is right, run `likecase add --sync` once with "
                f"LIKECASE_MAX_DELETIONS={len(absent)}",
            )
            return
        # All are asked for first, so that a PACS which fails halfway costs none.
        answers = {uid: look_up(self._pacs, (uid,)) for uid in absent} | others
        found.studies.update({uid: match for uid, match in answers.items() if match})
        for uid in [uid for uid, match in answers.items() if not match][:most]:
            self._drop(uid)

    def _was_asked_for(self, study: KnownStudy) -> bool:
        narrowing = self._narrowing
        offered = not narrowing.modalities or any(map(narrowing.allows_modality, study.modalities))
        return offered and narrowing.allows_date(study.day)

    def _drop(self, study: str) -> None:
        with self._catalog.write():
            self._withdraw(study, self._series_of(study), {})
            self._ledger.forget(self._base, opaque_key(study))

    def _with_other_series(self, studies: dict[str, Match]) -> set[str]:
        """Return the latest studies in which a series was replaced or renamed, in one request."""
        latest = sorted(studies.values(), key=lambda match: match["StudyDate"], reverse=True)
        totals = accumulate(count_in(match, STUDY_COUNTS[0], 1) for match in latest)
        count = sum(total <= RECENT_SERIES for total in totals)
        if not any(match[KEYS[STUDIES]] in self._known for match in latest[:count]):
            return set()
        filters = {}
        if count < len(latest) or self._narrowing != PacsFilter():
            days = [match["StudyDate"] for match in latest[:count]]
            if days[-1] in ("", *(match["StudyDate"] for match in latest[count : count + 1])):
                days = [day for day in days if day > days[-1]]
            if not days:
                return set()
            filters = {"StudyDate": f"{days[-1]}-{days[0]}"}
        changed = set()
        for uid, match in self._pacs.series_across(filters).items():
            study = match[KEYS[STUDIES]]
            if study in self._known and self._narrowing.allows_series(match):
                held = self._series_of(study).get(uid)
                if held is None or held.header != _key(match, SERIES_HEADER):
                    changed.add(study)
        return changed

    # One study

    def _study(self, match: Match, *, is_due: bool) -> Files:
        """Yield a study's files, from memory if the PACS's summary of it has not changed."""
        uid = match[KEYS[STUDIES]]
        known, now = self._known.get(uid), self._summary(match)
        if self._is_erased(match):
            if known and self._sync:
                self._drop(uid)
            yield NotAnImageError(address_of(self._base, (uid,)), ERASED)
            return
        if known and not is_due and _still_holds(known, now):
            if self._sync and known.done:
                return
            files = list(self._files_of(uid, self._series_of(uid)))
            if self._sync and all(map(self._is_settled, files)):
                with self._catalog.write():
                    self._ledger.amend(self._base, opaque_key(uid), replace(known, done=True))
                return
            if all(file.stamp for file in files):
                yield from files
                return
        yield from self._list_again(match, known, now)

    def _list_again(self, match: Match, known: KnownStudy | None, now: KnownStudy) -> Files:
        """List a study's series and instances, fetch what is new, and remember the result."""
        uid, catalog = now.uid, self._catalog
        before = self._series_of(uid)

        def is_wanted(series: Match) -> bool:
            return self._narrowing.allows_series(series) or series[KEYS[SERIES]] in before

        contents = contents_of(self._pacs, match, is_wanted, self._named[1:])
        listed = {
            series: KnownSeries(_key(contents.series[series], SERIES_HEADER), list(instances))
            for series, instances in contents.instances.items()
        }
        is_corrected = known.header != now.header if known else self._differs(match, listed)
        corrected = {
            series: own
            for series, own in listed.items()
            if is_corrected or own.header != before.get(series, own).header
        }
        contents.problems.extend(self._fetch(uid, contents, listed, corrected))
        is_whole = not (contents.problems or self._named[1:])
        may_drop = self._follows_deletions and is_whole and self._denies(uid, before, listed)
        after = listed if may_drop else _joined(before, listed)
        if not is_whole or after != listed:
            now.counts = ""
        if not is_whole:  # What was corrected may not all have come, and must be asked for again.
            now.header = known.header if known else "" if is_corrected else now.header
            after = {s: own._replace(header=before.get(s, own).header) for s, own in after.items()}
        now.modalities = sorted({series["Modality"] for series in contents.series.values()})
        with catalog.write():
            if self._is_erased(match):
                return
            self._withdraw(uid, before, after)
            again = (file.location for file in self._files_of(uid, corrected))
            catalog.sources.forget(list(filter(None, map(catalog.sources.id_of, again))))
            self._ledger.save(self._base, opaque_key(uid), now, after)
        yield from contents.problems
        for series, instances in contents.instances.items():
            files = (self._retrieval.file((uid, series, i), own) for i, own in instances.items())
            yield from (file for file in files if file.stamp)

    def _fetch(
        self, study: str, contents: Contents, listed: Series, corrected: Series
    ) -> Iterator[ReadError]:
        """Fetch what is new or corrected, and strike from `listed` what is not kept."""
        retrieval = self._retrieval
        for series, instances in contents.instances.items():
            files = {uid: retrieval.file((study, series, uid)) for uid in instances}
            wanted = {
                uid: instances[uid]
                for uid, file in files.items()
                if (series in corrected if file.stamp else not self._is_settled(file))
            }
            try:
                if wanted:
                    retrieval.fetch((study, series), contents.series[series], wanted)
            except UnreachableError:
                raise
            except ReadError as error:
                yield error
            else:
                lacking = {uid for uid in wanted if not retrieval.file((study, series, uid)).stamp}
                listed[series].instances[:] = [uid for uid in instances if uid not in lacking]

    def _denies(self, study: str, before: Series, listed: Series) -> bool:
        """Tell whether the PACS, asked by UID, lacks all that it no longer lists."""
        gone: list[Uids] = [(study, series) for series in before.keys() - listed.keys()]
        for series in before.keys() & listed.keys():
            lost = set(before[series].instances) - set(listed[series].instances)
            gone += [(study, series, instance) for instance in lost]
        return not any(look_up(self._pacs, uids) for uids in gone)

    def _withdraw(self, study: str, before: Series, after: Series) -> None:
        gone = {
            self._retrieval.file((study, series, uid)).location: uid
            for series, own in before.items()
            for uid in own.instances
        }
        for file in self._files_of(study, after):
            gone.pop(file.location, None)
        if gone:
            self.withdrawn += withdraw(self._catalog, study, gone)

    def _differs(self, match: Match, listed: Series) -> bool:
        """Tell whether a study that was added by other means has been corrected since."""
        for file in self._files_of(match[KEYS[STUDIES]], listed):
            for image in self._catalog.images.at(file.location):
                held, said = image.layers[HEADER], _patient_in(match)
                now = said and said.identifier, match["AccessionNumber"] or None
                return (held.get("patient"), held.get("accession")) != now
        return False

    def _is_settled(self, file: ListedFile) -> bool:
        """Tell whether a file has been read, or stays out."""
        state = self._catalog.sources.state_of(file.location)
        jobs = admitted(self._catalog, Job(*file), sync=self._sync)
        return all(state and is_current(job, state) for job in jobs if isinstance(job, Job))

    def _is_erased(self, match: Match) -> bool:
        return bool(self._catalog.exclusions.of_patient([_patient_in(match)]))

    def _series_of(self, study: str) -> Series:
        return self._ledger.series(self._base, opaque_key(study))

    def _files_of(self, study: str, series: Series) -> Iterator[ListedFile]:
        for uid, own in series.items():
            yield from (self._retrieval.file((study, uid, each)) for each in own.instances)

    def _summary(self, match: Match) -> KnownStudy:
        # A birth date could be guessed from its hash. Its year is known from the age anyway.
        header = _key(match | {"PatientBirthDate": match["PatientBirthDate"][:4]}, STUDY_HEADER)
        counts = " ".join(match[key] for key in STUDY_COUNTS) if match[STUDY_COUNTS[1]] else ""
        asked = list(self._narrowing.modalities)
        uid, day = match[KEYS[STUDIES]], match["StudyDate"]
        return KnownStudy(uid, day, header, counts, asked, modalities=[], listed=time.time())


def _still_holds(known: KnownStudy, now: KnownStudy) -> bool:
    """Tell whether a study's stored listing is still valid."""
    is_covered = not known.asked or (now.asked and set(now.asked) <= set(known.asked))
    is_same = (known.header, known.counts) == (now.header, now.counts)
    return bool(now.counts and is_covered and is_same)


def _joined(before: Series, listed: Series) -> Series:
    """Return all that was ever listed, with the latest headers."""
    return before | {
        uid: own._replace(
            instances=[*dict.fromkeys(own.instances + before.get(uid, own).instances)]
        )
        for uid, own in listed.items()
    }


def _key(match: Match, keywords: Iterable[str]) -> str:
    return opaque_key(*(match[keyword] for keyword in keywords))


def _patient_in(match: Match) -> PatientId | None:
    return PatientId.of({"patient": match["PatientID"], "issuer": match["IssuerOfPatientID"]})


def _most_deletions() -> int | None:
    """Return the user's limit on the studies dropped in one run. With 0, nothing is dropped."""
    if not (given := os.environ.get("LIKECASE_MAX_DELETIONS")):
        return None
    if not given.isdecimal():
        raise QueryError(f"LIKECASE_MAX_DELETIONS must be a number of studies, not {given}")
    return int(given)
