"""The catalog's patients, kept in step with what their images say. `identity.py` has the rule."""

import json
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from likecase.arrays import Integers
from likecase.patient_ids import PatientId
from likecase.store.database import AMONG, Database, listed
from likecase.store.fields import Layers
from likecase.store.identity import Identity, resolve

WITH_IDENTITY = "images LEFT JOIN identities ON identities.id = identity"
PATIENT_KEY = "coalesce(identities.patient, -images.series)"
"""SQL for a number for each patient. Each series of an unknown patient stands for one."""
LINKING = "status IN ('own', 'doubtful')"
MATCHING = "identifier = ?1 AND (issuer = ?2 OR '' IN (issuer, ?2))"


class Patients:
    """Looks up patients by their ids, and works them out again when images change."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM patients"))

    def ids_of(self, images: Sequence[int]) -> list[PatientId]:
        """Return every id that these images' patients are known by, the usual ones first."""
        own = f"SELECT identity FROM images WHERE id {AMONG}"
        patients = f"SELECT patient FROM identities WHERE id IN ({own})"
        theirs = f"SELECT id FROM identities WHERE patient IN ({patients})"
        rows = self._db.execute(
            "SELECT DISTINCT p.identifier, p.issuer FROM patient_ids p"
            " JOIN identities ON identities.id = identity"
            " LEFT JOIN patients ON patients.id = patient"
            f" WHERE identity IN ({own} UNION {theirs})"
            f" AND {LINKING} ORDER BY p.identifier IS NOT patients.identifier",
            *[listed(images)] * 2,
        )
        return [PatientId(*row) for row in rows]

    def named(self, given: PatientId) -> dict[int, str]:
        """Return the patients whom an id may name, with their issuers. An equal issuer wins."""
        found = self._db.execute(
            "SELECT patient, issuer FROM patient_ids JOIN identities ON id = identity"
            f" WHERE {MATCHING} AND status = 'own'",
            *given,
        ).fetchall()
        return dict([row for row in found if row[1] == given.issuer] or found)

    def is_shared(self, given: PatientId) -> bool:
        """Tell whether several people have an id, so that it names nobody."""
        sql = (
            "SELECT 1 FROM patient_ids JOIN identities ON id = identity WHERE identifier = ?"
            " AND issuer = ? AND (status = 'shared' OR patient IS NULL) LIMIT 1"
        )
        return bool(self._db.value(sql, *given))

    def images_of(self, patients: Iterable[int]) -> Integers:
        """Return the ids of these patients' images, ascending."""
        identities = f"SELECT id FROM identities WHERE patient {AMONG}"
        return self._db.ids(
            f"SELECT id FROM images WHERE identity IN ({identities})", listed(patients)
        )

    def series_of_kin(self, ids: Iterable[PatientId], *, in_header: bool = False) -> set[int]:
        """Return the series that may show anyone who has one of these ids.

        An id from a header also means those whose headers had it before a table renumbered them.
        """
        status = "status != 'shared'" if in_header else LINKING
        sql = (
            "SELECT DISTINCT series FROM images WHERE identity IN (SELECT id FROM identities"
            " WHERE kin IN (SELECT kin FROM patient_ids JOIN identities ON id = identity"
            f" WHERE {MATCHING} AND {status}))"
        )
        return {series for each in set(ids) for series in self._db.column(sql, *each)}

    def images_also_known_as(self, identifiers: Sequence[str]) -> Integers:
        """Return the images that these ids stand for, though they show another id; ascending."""
        holders = f"SELECT identity FROM patient_ids WHERE identifier {AMONG} AND status"
        patients = f"SELECT patient FROM identities WHERE id IN ({holders} = 'own')"
        # An identity that has these ids alone shows one of them.
        return self._db.ids(
            "SELECT id FROM images WHERE identity IN (SELECT identity FROM patient_ids"
            f" WHERE identifier NOT {AMONG} AND identity IN ({holders} != 'void'"
            f" UNION SELECT id FROM identities WHERE patient IN ({patients})))",
            *[listed(identifiers)] * 3,
        )

    def kin_groups(self, images: Integers) -> Integers:
        """Number images so that any two that may show one person are equal.

        Numbers are negative for those with no id, which are grouped by series.
        """
        sql = f"SELECT images.id, coalesce(kin, -series) FROM {WITH_IDENTITY} WHERE images.id"
        groups = dict(self._db.execute(f"{sql} {AMONG}", listed(images)))
        return np.array([groups[image] for image in images.tolist()], np.int64)

    def name_of_kin(self, kin: int) -> PatientId:
        """Return an id to call a kin group by: that which most of its identities have."""
        sql = (
            "SELECT identifier, min(issuer) FROM patient_ids JOIN identities ON id = identity"
            f" WHERE kin = ? AND {LINKING} GROUP BY 1 ORDER BY count(*) DESC, identifier IN"
            " (SELECT identifier FROM patients WHERE patients.id = patient) DESC"
        )
        return PatientId(*self._db.execute(sql, kin).fetchone())

    def register(self, said: Sequence[tuple[Layers, int]]) -> tuple[list[int | None], list[int]]:
        """Return the identity for each (patient's fields, year of birth), and those that are new.

        Call `update` once images refer to them.
        """
        db = self._db
        spelt: dict[str, str] = {}
        keys = []
        for layers, born in said:
            if (quick := repr(layers)) not in spelt:
                spelt[quick] = json.dumps(layers, sort_keys=True)
            keys.append((spelt[quick], born) if layers else None)
        sql = f"SELECT fields, born, id FROM identities WHERE fields {AMONG}"
        held = {(text, born): n for text, born, n in db.execute(sql, listed(spelt.values()))}
        missing = [key for key in dict.fromkeys(keys) if key and key not in held]
        new = {key: n for n, key in enumerate(missing, db.last_id("identities") + 1)}
        rows = ((number, *key) for key, number in new.items())
        db.execute_many("INSERT INTO identities (id, fields, born) VALUES (?, ?, ?)", rows)
        held |= new
        return [held[key] if key else None for key in keys], list(new.values())

    def update(self, *, new: Collection[int] = (), left: Collection[int | None] = ()) -> None:
        """Work out the patients again, given new identities and those that images have left."""
        db = self._db
        in_use = "EXISTS (SELECT 1 FROM images WHERE identity = identities.id)"
        sql = f"SELECT id FROM identities WHERE id {AMONG} AND NOT {in_use}"
        unused = db.column(sql, listed(set(filter(None, left)))) if any(left) else []
        if not (new or unused):
            return
        identities, former = self._with_namesakes({*new, *unused})
        db.execute(f"DELETE FROM identities WHERE id {AMONG}", listed(unused))
        for number in unused:
            del identities[number]
        resolved = resolve(identities)

        # A patient keeps the id that its oldest identity had, unless that is taken.
        patients: dict[PatientId, int] = {}
        free = set(former.values()) - {None}
        for number in sorted(resolved):
            name = resolved[number].patient
            if name and name not in patients and former[number] in free:
                free.remove(former[number])
                patients[name] = former[number] or 0
        names = dict.fromkeys(each.patient for each in resolved.values())
        unnumbered = [name for name in names if name and name not in patients]
        patients |= {name: n for n, name in enumerate(unnumbered, db.last_id("patients") + 1)}
        db.execute_many(
            "INSERT INTO patients VALUES (?1, ?2, nullif(?3, ''))"
            " ON CONFLICT DO UPDATE SET identifier = ?2, issuer = nullif(?3, '')",
            ((number, *name) for name, number in patients.items()),
        )
        db.execute_many(
            "UPDATE identities SET patient = ?, kin = ? WHERE id = ?",
            ((r.patient and patients[r.patient], r.kin, n) for n, r in resolved.items()),
        )
        db.execute_many(
            "INSERT OR REPLACE INTO patient_ids VALUES (?, ?, ?, ?)",
            (
                (*each, n, status)
                for n, r in resolved.items()
                for each, status in r.statuses.items()
            ),
        )
        db.execute(f"DELETE FROM patients WHERE id {AMONG}", listed(filter(None, free)))

    def _with_namesakes(self, wave: set[int]) -> tuple[dict[int, Identity], dict[int, int | None]]:
        """Return some identities and all that share an identifier with them, and their patients."""
        identities: dict[int, Identity] = {}
        patients: dict[int, int | None] = {}
        while wave:
            sql = f"SELECT id, fields, born, patient FROM identities WHERE id {AMONG}"
            for number, fields, born, patient in self._db.execute(sql, listed(wave)):
                identities[number] = Identity.of(json.loads(fields), born)
                patients[number] = patient
            names = {each.identifier for number in wave for each in identities[number].ids}
            sql = f"SELECT identity FROM patient_ids WHERE identifier {AMONG}"
            wave = set(self._db.column(sql, listed(names))) - identities.keys()
        return identities, patients
