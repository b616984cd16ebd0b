"""The tables of a catalog of the current format."""

FORMAT = 2
APPLICATION_ID = 0x4C4B4353
"""LKCS, in the file's header: tells a catalog from any other SQLite file."""

# Every `fields` column is JSON, by origin and then by name. See `fields.py`.
TABLES = """
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- Paths are bytes, since a file name need not be valid text.
CREATE TABLE IF NOT EXISTS sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE,
    state TEXT  -- JSON: what the file was like when it was read, and what came of it
);
-- The case tables, SEGs and RTSTRUCTs that gave fields or regions.
CREATE TABLE annotation_files (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE);
-- The rows of tables without paths, kept for images that come later. See `keyed_rows.py`.
CREATE TABLE keyed_rows (
    file INTEGER NOT NULL REFERENCES annotation_files,
    line INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,  -- as the catalog holds it: a UID's opaque key, an accession number folded
    row TEXT NOT NULL,  -- JSON
    PRIMARY KEY (file, line)
);

-- What each PACS last said of its studies. See `pacs_studies.py`.
CREATE TABLE pacs_studies (
    pacs TEXT NOT NULL,
    study TEXT NOT NULL,  -- as series.study_uid
    summary TEXT NOT NULL,  -- these two are JSON
    series TEXT NOT NULL,
    PRIMARY KEY (pacs, study)
);
-- Keyed hashes of what stays out of the archive. See `exclusions.py`.
CREATE TABLE exclusions (
    mark BLOB NOT NULL,
    issuer BLOB NOT NULL,
    erasure INTEGER NOT NULL,
    PRIMARY KEY (mark, issuer, erasure)
) WITHOUT ROWID;
CREATE INDEX exclusions_by_erasure ON exclusions (erasure) WHERE erasure;

CREATE TABLE patients (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identifier TEXT NOT NULL,  -- the id to call the patient by
    issuer TEXT
);
-- What a header, tables and labels together say of an image's patient. See `patients.py`.
CREATE TABLE identities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fields TEXT NOT NULL,
    born INTEGER NOT NULL,  -- the study's year less the age, or 0
    patient INTEGER REFERENCES patients,  -- NULL where the id is shared by several people
    kin INTEGER,  -- equal for all who may be one person
    UNIQUE (fields, born)
);
CREATE INDEX identities_by_patient ON identities (patient);
CREATE INDEX identities_by_kin ON identities (kin);
CREATE TABLE patient_ids (
    identifier TEXT NOT NULL,
    issuer TEXT NOT NULL,  -- '' where it is not known
    identity INTEGER NOT NULL REFERENCES identities ON DELETE CASCADE,
    status TEXT NOT NULL,
    PRIMARY KEY (identifier, issuer, identity)
) WITHOUT ROWID;
CREATE INDEX patient_ids_by_identity ON patient_ids (identity);

CREATE TABLE studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    fields TEXT NOT NULL DEFAULT '{}'
);
CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    study INTEGER REFERENCES studies,
    stack TEXT,  -- these three are the header's keys of those names
    study_uid TEXT,
    series_uid TEXT,
    fields TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX series_by_study ON series (study) WHERE study IS NOT NULL;
CREATE INDEX series_by_stack ON series (stack) WHERE stack IS NOT NULL;
CREATE INDEX series_by_study_uid ON series (study_uid) WHERE study_uid IS NOT NULL;
CREATE INDEX series_by_series_uid ON series (series_uid) WHERE series_uid IS NOT NULL;

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL REFERENCES sources,
    member TEXT NOT NULL,  -- the file's name inside a zip, or ''
    page INTEGER NOT NULL,  -- the frame's index in that file
    frame INTEGER NOT NULL,  -- and in the whole source
    displaced INTEGER,  -- once its file has lost these pixels: the highest id at that time
    series INTEGER NOT NULL REFERENCES series,
    identity INTEGER REFERENCES identities,  -- here, since a table may name a patient by frame
    role TEXT NOT NULL,
    position REAL,
    instance INTEGER NOT NULL,
    digest BLOB,  -- of the upright pixels
    stored_digest BLOB,  -- of the pixels as stored, where those differ
    mean REAL,
    uid TEXT,
    frame_of_reference TEXT,
    geometry TEXT,  -- JSON: shape, frames, affine, spacing
    fields TEXT NOT NULL
);
CREATE INDEX images_by_place ON images (source, member, page);
CREATE INDEX images_by_series ON images (series);
CREATE INDEX images_by_identity ON images (identity) WHERE identity IS NOT NULL;
CREATE INDEX images_displaced ON images (displaced) WHERE displaced IS NOT NULL;
CREATE INDEX images_by_digest ON images (digest) WHERE digest IS NOT NULL;
CREATE INDEX images_by_stored_digest ON images (stored_digest) WHERE stored_digest IS NOT NULL;
CREATE INDEX images_by_mean ON images (mean) WHERE mean IS NOT NULL;
CREATE INDEX images_by_uid ON images (uid) WHERE uid IS NOT NULL;
CREATE INDEX images_by_frame_of_reference ON images (frame_of_reference)
    WHERE frame_of_reference IS NOT NULL;

CREATE TABLE IF NOT EXISTS thumbnails (
    id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    jpeg BLOB NOT NULL
);

-- Each encoder has a table for each kind of descriptor. See `descriptors.py`.
CREATE TABLE encoders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,  -- NULL until the archive's first image
    dimensions INTEGER,
    vector_type TEXT,
    model TEXT,  -- these three pin a custom model, as its name pins a preset
    preprocessing TEXT,
    projection BLOB
);

-- An inverted index of the fields: a term is one value of one field.
CREATE TABLE IF NOT EXISTS terms (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    value NOT NULL,
    folded TEXT NOT NULL,
    images INTEGER NOT NULL,
    UNIQUE (name, value)
);
CREATE INDEX IF NOT EXISTS terms_by_folded ON terms (name, folded);
CREATE INDEX terms_with_several ON terms (name, folded) WHERE instr(folded, '|');
CREATE TABLE IF NOT EXISTS postings (
    term INTEGER NOT NULL,
    image INTEGER NOT NULL,
    PRIMARY KEY (term, image)
) WITHOUT ROWID;

-- The words of each report's sentences. See `reports.py`.
CREATE VIRTUAL TABLE sentences USING fts5(
    words, content = '', columnsize = 0, tokenize = "ascii tokenchars '_#!'"
);
-- The SRs and text files that are reports, or may be once their images come.
CREATE TABLE report_files (
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    member TEXT NOT NULL,
    stamp TEXT NOT NULL,
    accession TEXT NOT NULL,  -- folded, or ''
    study TEXT NOT NULL,  -- its key, or ''
    problem TEXT NOT NULL,  -- '' once a study has the report
    PRIMARY KEY (source, member)
) WITHOUT ROWID;
CREATE INDEX report_files_waiting ON report_files (source) WHERE problem != '';

CREATE TABLE IF NOT EXISTS regions (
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
    shape BLOB NOT NULL,
    first_id INTEGER  -- the id that it had before it was redrawn or restored
);
CREATE INDEX IF NOT EXISTS regions_by_image ON regions (image, origin);
CREATE INDEX IF NOT EXISTS regions_by_lesion ON regions (lesion, origin);
-- What is left of a lesion is joined and measured again.
CREATE TRIGGER lesion_cut AFTER DELETE ON regions WHEN old.lesion IS NOT NULL
    BEGIN UPDATE regions SET lesion = NULL WHERE lesion = old.lesion; END;
CREATE TABLE measurements (
    id INTEGER PRIMARY KEY REFERENCES regions ON DELETE CASCADE,
    size_mm REAL, size_px REAL, volume_ml REAL,  -- of the whole lesion
    area_mm2 REAL, mean_value REAL, sd_value REAL,
    spot BLOB  -- the spot that it outlines: empty if none, NULL until the original has been read
);
-- An imported region stays for as long as some file gives it.
CREATE TABLE region_imports (
    region INTEGER NOT NULL REFERENCES regions ON DELETE CASCADE,
    file INTEGER NOT NULL REFERENCES annotation_files,
    PRIMARY KEY (region, file)
) WITHOUT ROWID;
CREATE INDEX region_imports_by_file ON region_imports (file);
-- Imported outlines that a person deleted, by a hash of the mask.
CREATE TABLE dismissals (
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    mask TEXT NOT NULL,
    PRIMARY KEY (image, mask)
) WITHOUT ROWID;
-- Images whose automatic regions a person has corrected, which segmenting must leave alone.
CREATE TABLE IF NOT EXISTS corrected (id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE);

CREATE TABLE IF NOT EXISTS metrics (
    field TEXT PRIMARY KEY,
    model BLOB,
    encoder INTEGER NOT NULL DEFAULT 1  -- whose vectors its weights fit
);

-- See `users.py`.
CREATE TABLE users (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    role TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    session_key BLOB NOT NULL
) WITHOUT ROWID;

CREATE TABLE collections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,  -- NULL once it is deleted. The row stays, so that an undo keeps it private
    owner TEXT COLLATE NOCASE,
    shared INTEGER NOT NULL DEFAULT 1
);
CREATE TABLE IF NOT EXISTS members (
    collection INTEGER NOT NULL REFERENCES collections ON DELETE CASCADE,
    image INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    note TEXT NOT NULL,
    UNIQUE (collection, image)
);
CREATE INDEX IF NOT EXISTS members_by_image ON members (image);

-- What a person decided about text that may be burned into an image.
CREATE TABLE clearances (
    image INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    passed INTEGER NOT NULL,
    blanked TEXT NOT NULL,  -- JSON: boxes
    user TEXT NOT NULL,
    revision INTEGER NOT NULL  -- the count of writes at the time
);

CREATE TABLE edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,  -- ISO 8601, in UTC
    user TEXT NOT NULL,
    action TEXT NOT NULL,
    undoes INTEGER
);
CREATE INDEX edits_by_undone ON edits (undoes) WHERE undoes IS NOT NULL;
CREATE TABLE changes (
    edit INTEGER NOT NULL REFERENCES edits,
    image INTEGER REFERENCES images ON DELETE CASCADE,
    kind TEXT NOT NULL,
    key NOT NULL,
    before TEXT NOT NULL,  -- JSON
    after TEXT NOT NULL
);
CREATE INDEX changes_by_edit ON changes (edit);
CREATE INDEX changes_by_image ON changes (image);
"""
"""Those that may exist already are the ones that format 1 has too."""

STATEMENTS = TABLES.split(";\n")
