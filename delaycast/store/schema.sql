-- Times are Unix microseconds. Blobs are arrays of the records in delaycast/records.py.

CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,
    kind TEXT NOT NULL,
    direction TEXT NOT NULL,
    interval REAL NOT NULL,
    labels TEXT NOT NULL,
    details TEXT NOT NULL,
    UNIQUE (target, kind, direction)
);

-- A row's id is the number of records ever written up to its last. So ids never repeat, whatever the clock does,
-- and the difference between two is a count of records.
CREATE TABLE journal (id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, topic TEXT NOT NULL, data BLOB NOT NULL);

-- How far each InfluxDB destination has got through the journal.
CREATE TABLE cursors (destination TEXT PRIMARY KEY, position INTEGER NOT NULL);

-- A stretch of the journal that ends at journal_id, or part of an import. Readers ignore it until it is ready.
-- first and last are the times of its samples, if it has any.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    first INTEGER,
    last INTEGER,
    journal_id INTEGER,
    journal_bytes INTEGER NOT NULL,
    bytes INTEGER NOT NULL DEFAULT 0,
    ready INTEGER NOT NULL DEFAULT 0
);

-- One series' samples in one batch. The id is batch << 32 | series, so writing only ever appends.
CREATE TABLE chunks (id INTEGER PRIMARY KEY, data BLOB NOT NULL);

-- hour counts from the Unix epoch. total, low and high are of the values; the errors are absolute, summed over scored.
CREATE TABLE hourly (
    hour INTEGER NOT NULL,
    series INTEGER NOT NULL,
    count INTEGER NOT NULL,
    lost INTEGER NOT NULL,
    total REAL NOT NULL,
    low REAL,
    high REAL,
    scored INTEGER NOT NULL,
    covered INTEGER NOT NULL,
    error REAL NOT NULL,
    naive_error REAL NOT NULL,
    PRIMARY KEY (hour, series)
) WITHOUT ROWID;

-- time and actual are those of the last sample learnt. A seeded model came from an import, and the daemon has yet to take it up.
CREATE TABLE models (series INTEGER PRIMARY KEY, time INTEGER NOT NULL, actual REAL, interval REAL NOT NULL, state BLOB NOT NULL);
CREATE INDEX models_by_time ON models (time);
CREATE TABLE seeded (series INTEGER PRIMARY KEY);

CREATE TABLE events (series INTEGER NOT NULL, time INTEGER NOT NULL, event INTEGER NOT NULL, value REAL, reference REAL);
CREATE INDEX events_by_series ON events (series, time);

CREATE TABLE day_ahead (series INTEGER NOT NULL, issued INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (series, issued));

CREATE TABLE imports (series INTEGER NOT NULL, created INTEGER NOT NULL, digest TEXT NOT NULL);

CREATE TABLE state (key TEXT PRIMARY KEY, value NOT NULL);
