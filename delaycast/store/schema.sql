-- Times are Unix microseconds by the wall clock. Columns named stored, expires and released are seconds of the store's
-- own clock (see age.py), which alone decides what is deleted.

-- released is null while a daemon watches the series.
CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    target TEXT NOT NULL,
    kind TEXT NOT NULL,
    direction TEXT NOT NULL,
    interval REAL NOT NULL,
    labels TEXT NOT NULL,
    details TEXT NOT NULL,
    released REAL,
    UNIQUE (target, kind, direction)
);

-- The fields of each kind of stored array, as JSON. A model's also has the signature of the fleets that may load it.
CREATE TABLE layouts (name TEXT PRIMARY KEY, fields TEXT NOT NULL, signature TEXT NOT NULL) WITHOUT ROWID;

-- A row's id is the number of records ever written up to its last. So ids never repeat, whatever the clock does,
-- and the difference between two is a count of records. Where layout is null, the topic names it.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    topic TEXT NOT NULL,
    data BLOB NOT NULL,
    layout TEXT,
    deflated INTEGER NOT NULL DEFAULT 0
);

-- How far each sink has got through the journal.
CREATE TABLE cursors (destination TEXT PRIMARY KEY, position INTEGER NOT NULL);

-- A stretch of the journal that ends at journal_id, or part of an import. Readers ignore it until it is ready.
-- first and last are the times of its samples, if it has any. columns names those of its chunks; null in format 1's.
-- imported is the series that an import's batch is of.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created INTEGER NOT NULL,
    first INTEGER,
    last INTEGER,
    journal_id INTEGER,
    journal_bytes INTEGER NOT NULL,
    bytes INTEGER NOT NULL DEFAULT 0,
    ready INTEGER NOT NULL DEFAULT 0,
    stored REAL NOT NULL DEFAULT 0,
    columns TEXT,
    imported INTEGER
);

-- The samples in one batch of a few series. The id is batch << 32 | the last of them, so writing only ever appends.
CREATE TABLE chunks (id INTEGER PRIMARY KEY, data BLOB NOT NULL);

-- The roll-ups that are still growing, for the 256 series from block * 256. earliest and latest span their times.
CREATE TABLE open_rollups (
    block INTEGER PRIMARY KEY,
    earliest INTEGER,
    latest INTEGER,
    layout TEXT NOT NULL,
    totals BLOB NOT NULL,
    histograms BLOB NOT NULL,
    loss_runs BLOB NOT NULL
);

-- Each series' hours and, once those have expired, its UTC days. rollups.py explains the columns.
-- What was imported has rows of its own, so that it can be taken out again.
CREATE TABLE rollups (
    series INTEGER NOT NULL,
    period INTEGER NOT NULL,
    time INTEGER NOT NULL,
    sent INTEGER NOT NULL,
    lost INTEGER NOT NULL,
    outages INTEGER,
    total REAL NOT NULL,
    minimum REAL,
    maximum REAL,
    scored INTEGER NOT NULL,
    covered INTEGER NOT NULL,
    error REAL NOT NULL,
    naive_error REAL NOT NULL,
    unsampled INTEGER NOT NULL,
    seconds REAL,
    down REAL,
    resumed INTEGER,
    imported INTEGER NOT NULL,
    expires INTEGER,
    histogram BLOB NOT NULL,
    PRIMARY KEY (series, period, time, imported)
) WITHOUT ROWID;
CREATE INDEX rollups_by_expiry ON rollups (expires) WHERE expires IS NOT NULL;

-- Imported means, over the seconds from time. periods.py explains the columns.
CREATE TABLE coarse (
    series INTEGER NOT NULL,
    time INTEGER NOT NULL,
    seconds INTEGER NOT NULL,
    value REAL,
    peak REAL,
    loss REAL,
    PRIMARY KEY (series, time, seconds)
) WITHOUT ROWID;

-- time and actual are those of the last sample learnt. state begins with the four bytes whose hex names its layout, and
-- has no trailing zeros. A seeded model came from an import, and the daemon has yet to take it up.
CREATE TABLE models (series INTEGER PRIMARY KEY, time INTEGER NOT NULL, actual REAL, interval REAL NOT NULL, state BLOB NOT NULL);
CREATE TABLE seeded (series INTEGER PRIMARY KEY);

CREATE TABLE events (
    series INTEGER NOT NULL,
    time INTEGER NOT NULL,
    event INTEGER NOT NULL,
    value REAL,
    reference REAL,
    stored REAL NOT NULL DEFAULT 0
);
CREATE INDEX events_by_series ON events (series, time);

-- end is null while an incident is open, and while one of its series is still affected.
CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER,
    summary TEXT NOT NULL,
    cause TEXT NOT NULL,
    shared TEXT NOT NULL,
    imported INTEGER NOT NULL,
    stored REAL NOT NULL
);
CREATE INDEX incidents_by_end ON incidents (end);
CREATE INDEX incidents_by_age ON incidents (stored);

-- details is JSON: how it ended, and the figures that the summary is written from.
CREATE TABLE incident_members (
    incident TEXT NOT NULL,
    series INTEGER NOT NULL,
    kind TEXT NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER,
    details TEXT NOT NULL
);
CREATE INDEX members_by_incident ON incident_members (incident);
CREATE INDEX members_by_series ON incident_members (series);

-- A host's latest trace, its usual one and its last few changes of route, as JSON.
CREATE TABLE paths (series INTEGER PRIMARY KEY, data TEXT NOT NULL);

CREATE TABLE day_ahead (
    series INTEGER NOT NULL,
    issued INTEGER NOT NULL,
    data BLOB NOT NULL,
    layout TEXT NOT NULL DEFAULT 'day_ahead',
    stored REAL NOT NULL DEFAULT 0,
    UNIQUE (series, issued)
);

-- format is the store's at the time.
CREATE TABLE imports (
    series INTEGER NOT NULL,
    created INTEGER NOT NULL,
    digest TEXT NOT NULL,
    format INTEGER NOT NULL DEFAULT 1
);

CREATE TABLE state (key TEXT PRIMARY KEY, value NOT NULL);
