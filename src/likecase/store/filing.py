"""Write images, and keep their series, studies, patients and terms in step."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from likecase.geometry import evenly_spaced, position_affine, position_of
from likecase.records import Extract, Header
from likecase.store.database import AMONG, Database, batches, listed
from likecase.store.fields import (
    HEADER,
    Filed,
    Layers,
    merged,
    own_reports,
    share_fields,
    split_patient,
    with_study_report,
)
from likecase.store.identity import birth_year
from likecase.store.images import Images
from likecase.store.patients import Patients
from likecase.store.pictures import IS_PLACED, Pictures
from likecase.store.reports import Reports
from likecase.store.terms import Terms

COLUMNS = (
    "source, member, page, frame, role, position, instance, digest, stored_digest, mean, uid, "
    "frame_of_reference, geometry, series, identity, fields"
)
VALUES = ", ".join("?" * len(COLUMNS.split()))


class FramePlace(NamedTuple):
    """Where an image's original is."""

    source: int
    member: str
    page: int
    frame: int
    frames: int
    """How many the whole source has."""


class NewImage(NamedTuple):
    """An image that is about to be stored."""

    place: FramePlace
    header: Header
    layers: Layers
    extract: Extract | None = None
    """None for a vector that was made elsewhere."""

    @classmethod
    def of(cls, place: FramePlace, extract: Extract) -> "NewImage":
        """Return an image that has its header's fields alone."""
        header = extract.header
        role = {} if header.role == "scan" else {"role": header.role}
        return cls(place, header, {HEADER: header.fields | role}, extract)


class Filing:
    """Inserts, updates and deletes images. Call its methods inside a write."""

    def __init__(self, db: Database) -> None:
        self._db, self._images = db, Images(db)
        self._terms, self._patients = Terms(db), Patients(db)

    def insert(self, images: Sequence[NewImage]) -> list[int]:
        """Store images and return their ids. The caller gives each its descriptors."""
        if not images:
            return []
        db = self._db
        new = dict(enumerate(images, db.last_id("images") + 1))
        columns, identities = self.file(self._with_series(new))
        rows = ((*_columns(image), *columns[number], number) for number, image in new.items())
        db.execute_many(f"INSERT INTO images ({COLUMNS}, id) VALUES ({VALUES}, ?)", rows)
        self._set_thumbnails(new)
        self._patients.update(new=identities)
        self._terms.post((number, merged(image.layers)) for number, image in new.items())
        db.count("images", len(new))
        return list(new)

    def rewrite(self, images: Mapping[int, NewImage]) -> None:
        """Give images whose pixels are the same a new place, header and fields."""
        if images:
            images = dict(images)
            # A picture that was put into a series, or taken out, stays so when it is read again.
            for number, (key, instance) in Pictures(self._db).places(list(images)).items():
                if (header := images[number].header).uid is None and header.affine is None:
                    header = replace(header, series=key, instance=instance)
                    images[number] = images[number]._replace(header=header)
            sql = f"UPDATE images SET ({COLUMNS}) = ({VALUES}), displaced = NULL WHERE id = ?"
            own = {number: _columns(image) for number, image in images.items()}
            self._update(sql, own, self._with_series(images))
            self._set_thumbnails(images)

    def set_layers(self, images: Mapping[int, Layers]) -> None:
        """Give images new fields. A report that changes does so for the whole study."""
        if not (any(map(own_reports, images.values())) or Reports(self._db).any()):
            self._set_layers(images)
            return
        held = self._images.layers(list(images))
        changed = [i for i, layers in held if own_reports(layers) != own_reports(images[i])]
        self._set_layers(images)
        self.share_reports(self._images.studies_of(changed))

    def share_reports(self, studies: Iterable[int]) -> None:
        """Give all the images of each study its report."""
        for study in studies:
            held = dict(self._images.layers(self._images.of_series([], studies=[study])))
            self._set_layers(with_study_report(held))

    def _set_layers(self, images: Mapping[int, Layers]) -> None:
        if not images:
            return
        sql = "SELECT images.id, series, study FROM images JOIN series ON series.id = series"
        rows = self._db.execute(f"{sql} WHERE images.id {AMONG}", listed(images))
        self._refile({image: Filed(series, study, images[image]) for image, series, study in rows})

    def take_place(self, image: int, twin: int, layers: Layers) -> None:
        """Re-point an image at the file of a later one with the same pixels, and delete that."""
        db = self._db
        sql = "SELECT series, study FROM images JOIN series ON series.id = series"
        series, study = db.execute(f"{sql} WHERE images.id = ?", twin).fetchone()
        copied = COLUMNS.removesuffix(", series, identity, fields")
        self._update(
            f"UPDATE images SET ({copied}) = (SELECT {copied} FROM images WHERE id = ?),"
            " displaced = NULL, (series, identity, fields) = (?, ?, ?) WHERE id = ?",
            {image: (twin,)},
            {image: Filed(series, study, layers)},
        )
        self.delete([twin])

    def place_pictures(self, places: Mapping[int, tuple[str, int]]) -> None:
        """Move pictures into the series that have these keys, each with its number there."""
        db, images = self._db, self._images.existing(list(places))
        series = db.numbered("series", "key", [places[image.id][0] for image in images])
        numbers = ((number, image) for image, (_, number) in places.items())
        db.execute_many("UPDATE images SET instance = ? WHERE id = ?", numbers)
        self._move({i.id: Filed(series[places[i.id][0]], None, i.layers) for i in images})

    def displace(self, ids: Sequence[int]) -> None:
        """Note that their files no longer hold these images."""
        if ids:
            sql = f"UPDATE images SET displaced = ? WHERE id {AMONG} AND displaced IS NULL"
            self._db.execute(sql, self._db.last_id("images"), listed(ids))

    def delete(self, ids: Sequence[int]) -> None:
        """Delete images, with their regions, their edits and all else that hangs on them."""
        db = self._db
        for batch in batches(ids):
            before = list(self._images.layers(batch))
            self._terms.withdraw((image, merged(layers)) for image, layers in before)
            edits = db.ids(f"SELECT DISTINCT edit FROM changes WHERE image {AMONG}", listed(batch))
            sql = f"DELETE FROM images WHERE id {AMONG} RETURNING series, identity"
            left = db.execute(sql, listed(batch)).fetchall()
            self._tidy(left)
            emptied = "NOT EXISTS (SELECT 1 FROM changes WHERE edit = edits.id)"
            db.execute(f"DELETE FROM edits WHERE id {AMONG} AND {emptied}", listed(edits))
            db.count("images", -len(left))
            db.count("image_removals")
            db.count("region_removals")

    def lone_slices(self) -> list[tuple[str, list[int]]]:
        """Return each scan whose slices came in as series of their own: its key and its images."""
        db, scans = self._db, []
        several = "SELECT stack FROM series WHERE stack NOT NULL GROUP BY 1 HAVING count(*) > 1"
        for stack in db.column(several):
            sql = "FROM series JOIN images ON series = series.id WHERE stack = ?"
            if db.value(
                f"SELECT 1 {sql} AND key != stack GROUP BY series HAVING count(*) > 1", stack
            ):
                continue
            positions = dict(
                db.execute(f"SELECT images.id, position {sql} AND position NOT NULL", stack)
            )
            if evenly_spaced(list(positions.values())):
                scans.append((stack, sorted(positions)))
        return scans

    def join_series(self, stack: str, ids: Sequence[int]) -> None:
        """Move images into the one series that has their `Header.stack` as its key."""
        db, images = self._db, self._images.existing(ids)
        if not images:
            return
        series, first = db.numbered("series", "key", [stack])[stack], images[0]
        db.execute(
            "UPDATE series SET (study, stack, study_uid) ="
            " (SELECT study, stack, study_uid FROM series WHERE id = ?) WHERE id = ?",
            *(first.series, series),
        )
        self._move({image.id: Filed(series, first.study, image.layers) for image in images})

    def rekey_series(self, keys: Mapping[int, str]) -> None:
        """Give series the keys that their files have at a new place, where those are free."""
        sql = f"UPDATE OR IGNORE series SET key = ?2 WHERE id = ?1 AND NOT {IS_PLACED}"
        self._db.execute_many(sql, keys.items())

    def file(
        self, images: Mapping[int, Filed]
    ) -> tuple[dict[int, tuple[int, int | None, str]], list[int]]:
        """Store fields on identities, studies and series.

        Return each image's (series, identity, fields) columns, and the identities that are new.
        """
        said, rest = [], {}
        for image, (series, study, layers) in images.items():
            own, others = split_patient(layers)
            said.append((own, birth_year(merged(others)) if own else 0))
            rest[image] = Filed(series, study, others)
        identities, new = self._patients.register(said)
        fields = share_fields(self._db, rest)
        pairs = zip(rest.items(), identities, strict=True)
        return {i: (filed.series, identity, fields[i]) for (i, filed), identity in pairs}, new

    def _move(self, filed: Mapping[int, Filed]) -> None:
        """Put images into other series, in which their lesions must be joined again."""
        self._refile(filed)
        self._db.execute(f"UPDATE regions SET lesion = NULL WHERE image {AMONG}", listed(filed))

    def _refile(self, filed: Mapping[int, Filed]) -> None:
        sql = "UPDATE images SET (series, identity, fields) = (?, ?, ?) WHERE id = ?"
        self._update(sql, dict.fromkeys(filed, ()), filed)

    def _update(
        self, sql: str, own: Mapping[int, tuple[object, ...]], filed: Mapping[int, Filed]
    ) -> None:
        """Run an UPDATE that takes each image's `own` values, its `file` columns and its id."""
        db, ids = self._db, list(filed)
        before = {image: merged(layers).items() for image, layers in self._images.layers(ids)}
        after = {image: merged(filed[image].layers).items() for image in before}
        left = db.execute(f"SELECT series, identity FROM images WHERE id {AMONG}", listed(ids))
        former = set(left)
        columns, identities = self.file(filed)
        db.execute_many(sql, ((*own[image], *columns[image], image) for image in ids))
        self._tidy(former - {each[:2] for each in columns.values()}, identities)
        self._terms.withdraw((image, dict(before[image] - after[image])) for image in before)
        self._terms.post((image, dict(after[image] - before[image])) for image in before)

    def _with_series(self, images: Mapping[int, NewImage]) -> dict[int, Filed]:
        db, headers = self._db, [image.header for image in images.values()]
        studies = db.numbered("studies", "key", [h.study for h in headers if h.study])
        series = db.numbered("series", "key", [h.series for h in headers])
        links = {(studies[h.study], series[h.series]) for h in headers if h.study}
        db.execute_many("UPDATE series SET study = ? WHERE id = ? AND study IS NULL", links)
        keys = {
            series[h.series]: (h.stack, h.study_uid, h.series_uid)
            for h in headers
            if h.uid or h.stack
        }
        sql = "UPDATE series SET (stack, study_uid, series_uid) = (?, ?, ?) WHERE id = ?"
        db.execute_many(sql, ((*own, number) for number, own in keys.items()))
        return {
            number: Filed(series[i.header.series], studies.get(i.header.study or ""), i.layers)
            for number, i in images.items()
        }

    def _set_thumbnails(self, images: Mapping[int, NewImage]) -> None:
        rows = ((number, i.extract.thumbnail) for number, i in images.items() if i.extract)
        self._db.execute_many("INSERT OR REPLACE INTO thumbnails VALUES (?, ?)", rows)

    def _tidy(self, left: Iterable[tuple[int, int | None]], new: Sequence[int] = ()) -> None:
        """Delete the records that are empty, given the (series, identity) that images have left."""
        db, pairs = self._db, set(left)
        self._patients.update(new=new, left=[identity for _, identity in pairs])
        if pairs:
            empty = "NOT EXISTS (SELECT 1 FROM images WHERE series = series.id)"
            sql = f"DELETE FROM series WHERE id {AMONG} AND {empty} RETURNING study"
            studies = db.column(sql, listed(series for series, _ in pairs))
            empty = "NOT EXISTS (SELECT 1 FROM series WHERE study = studies.id)"
            db.execute(f"DELETE FROM studies WHERE id {AMONG} AND {empty}", listed(studies))


def _columns(image: NewImage) -> tuple[object, ...]:
    header, extract = image.header, image.extract
    position = None if (affine := position_affine(header.affine)) is None else position_of(affine)
    place = *image.place[:4], header.role, position, header.instance
    if extract is None:
        return *place, None, None, None, None, None, None
    geometry = {
        "shape": extract.shape,
        "frames": image.place.frames,
        "spacing": header.spacing,
        "affine": None if header.affine is None else header.affine[:3].round(8).tolist(),
    }
    pixels = extract.digest, extract.stored_digest, extract.mean
    return *place, *pixels, header.uid, header.frame_of_reference, json.dumps(geometry)
