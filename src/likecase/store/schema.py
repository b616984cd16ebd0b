"""The catalog's tables, and the steps that bring an older catalog up to date."""

APPLICATION_ID = 0x4C4B4353
"""LKCS, in the file's header: tells a catalog from any other SQLite file."""

FORMAT_1 = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- Paths are bytes, since a file name need not be valid text.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE,
    state TEXT  -- JSON: what the file was like when it was read, and what came of it
);
CREATE TABLE series (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE);

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources,
    member TEXT NOT NULL,  -- the file's name inside a zip, or ''
    page INTEGER NOT NULL,  -- the frame's index in that file
    frame INTEGER NOT NULL,  -- and in the whole source
    series INTEGER NOT NULL REFERENCES series,
    study TEXT,
    patient TEXT,
    issuer TEXT,
    role TEXT NOT NULL,
    position REAL,
    instance INTEGER NOT NULL,
    digest BLOB,  -- of the upright pixels
    stored_digest BLOB,  -- of the pixels as stored, where those differ
    mean REAL,
    uid TEXT,
    space TEXT,
    geometry TEXT,  -- JSON: shape, frames, affine, spacing
    fields TEXT NOT NULL,  -- JSON: the layers, merged
    layers TEXT,  -- JSON: fields by origin; NULL while all come from the header
    UNIQUE (source, member, page)
);
CREATE INDEX images_by_series ON images (series);
CREATE INDEX images_by_study ON images (study) WHERE study IS NOT NULL;
CREATE INDEX images_by_patient ON images (patient, issuer) WHERE patient IS NOT NULL;
CREATE INDEX images_by_role ON images (role) WHERE role != 'scan';
CREATE INDEX images_by_digest ON images (digest) WHERE digest IS NOT NULL;
CREATE INDEX images_by_stored_digest ON images (stored_digest) WHERE stored_digest IS NOT NULL;
CREATE INDEX images_by_mean ON images (mean) WHERE mean IS NOT NULL;
CREATE INDEX images_by_uid ON images (uid) WHERE uid IS NOT NULL;
CREATE INDEX images_by_space ON images (space) WHERE space IS NOT NULL;

CREATE TABLE image_vectors (
    id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    vector BLOB NOT NULL
);
CREATE TABLE thumbnails (
    id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);
CREATE TABLE patches (
    id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    codes BLOB NOT NULL
);

-- An inverted index of the fields: a term is one value of one field.
CREATE TABLE terms (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    value NOT NULL,
    folded TEXT NOT NULL,
    images INTEGER NOT NULL,
    UNIQUE (name, value)
);
CREATE INDEX terms_by_folded ON terms (name, folded);
CREATE TABLE postings (
    term INTEGER NOT NULL,
    image INTEGER NOT NULL,
    PRIMARY KEY (term, image)
) WITHOUT ROWID;

CREATE TABLE regions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    origin TEXT NOT NULL,
    file BLOB,  -- the mask file that an imported region came from
    key TEXT NOT NULL,  -- the structure's value or number there
    label TEXT,
    edited INTEGER NOT NULL DEFAULT 0,  -- whether a person has changed or labelled it
    lesion INTEGER,  -- the lowest id among the regions that it joins across slices
    area INTEGER NOT NULL,
    x0 INTEGER NOT NULL, y0 INTEGER NOT NULL, x1 INTEGER NOT NULL, y1 INTEGER NOT NULL,
    mask BLOB NOT NULL,  -- the box's pixels, one bit each, deflated
    shape BLOB NOT NULL
);
CREATE INDEX regions_by_image ON regions (image, origin);
CREATE INDEX regions_by_lesion ON regions (lesion, origin);
CREATE TABLE region_vectors (
    id INTEGER PRIMARY KEY REFERENCES regions ON DELETE CASCADE,
    vector BLOB NOT NULL
);
-- Images whose automatic regions a person has corrected, which segmenting must leave alone.
CREATE TABLE corrected (id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE);

CREATE TABLE metrics (field TEXT PRIMARY KEY, model BLOB);

CREATE TABLE collections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
);
CREATE TABLE members (
    collection INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    note TEXT NOT NULL,
    UNIQUE (collection, image)
);
CREATE INDEX members_by_image ON members (image);
"""

MIGRATIONS = [FORMAT_1]
"""Step n turns format n into format n + 1. A released step never changes."""
