"""The store's tables. A new store runs every step, and an old one those that it lacks."""

_FIRST = """
CREATE TABLE versions (
    id INTEGER PRIMARY KEY, checksum TEXT NOT NULL, note TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
-- A stack, whose top is the active version.
CREATE TABLE promotions (id INTEGER PRIMARY KEY, version INTEGER NOT NULL REFERENCES versions);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, digest TEXT NOT NULL, ra REAL, dec REAL,
    model TEXT NOT NULL, status TEXT NOT NULL, label TEXT, probability REAL,
    probabilities TEXT NOT NULL, held_out INTEGER NOT NULL DEFAULT 0, UNIQUE (digest, name)
);
CREATE INDEX by_doubt ON sources (probability);
-- The content of a survey's galaxy is empty until it is labelled.
CREATE TABLE files (
    source INTEGER PRIMARY KEY REFERENCES sources, picture BLOB, view BLOB, content BLOB NOT NULL
);
-- Only ever added to. An empty label is none.
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES sources, label TEXT NOT NULL,
    comment TEXT NOT NULL, created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX by_source ON feedback (source);
"""
_SECOND = """
CREATE TABLE surveys (id INTEGER PRIMARY KEY, name TEXT NOT NULL, digest TEXT NOT NULL UNIQUE);
CREATE TABLE classes (name TEXT PRIMARY KEY);  -- that reviewers have added
CREATE TABLE failures (name TEXT PRIMARY KEY, error TEXT NOT NULL);
CREATE TABLE details (
    source INTEGER PRIMARY KEY REFERENCES sources, measurements TEXT NOT NULL, sketch TEXT,
    embedding BLOB, likeness_model TEXT, mosaic TEXT
);
ALTER TABLE feedback ADD reviewer TEXT NOT NULL DEFAULT '';
ALTER TABLE sources ADD survey INTEGER REFERENCES surveys;
ALTER TABLE sources ADD galaxy INTEGER;
ALTER TABLE sources ADD size REAL;
ALTER TABLE sources ADD flux REAL;
ALTER TABLE sources ADD oddness REAL;
ALTER TABLE sources ADD trained_on INTEGER NOT NULL DEFAULT 0;
-- A copy of the source's last row of feedback, so that lists need no join.
ALTER TABLE sources ADD revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD reviewed_label TEXT;
ALTER TABLE sources ADD comment TEXT;
UPDATE sources SET (revision, reviewed_label, comment) = (
    SELECT max(id), label, comment FROM feedback WHERE source = sources.id
) WHERE id IN (SELECT source FROM feedback);
UPDATE sources SET trained_on = 1 WHERE NOT held_out AND id IN (
    SELECT source FROM feedback WHERE created <= (SELECT max(created) FROM versions WHERE id > 1)
);
"""
STEPS = (_FIRST, _SECOND)
SCHEMA_VERSION = len(STEPS)
