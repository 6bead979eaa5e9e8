ALTER TABLE agents ADD COLUMN paused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD COLUMN live TEXT NOT NULL DEFAULT '{}';
ALTER TABLE proposals ADD COLUMN trial TEXT;
-- A paper account. The agent's own has an empty name and no rules, and follows the agent's versions.
CREATE TABLE books (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL REFERENCES agents,
    name TEXT NOT NULL,
    rules TEXT,
    files TEXT,
    settings TEXT NOT NULL,
    start INTEGER,
    end INTEGER,
    time INTEGER,
    spacing INTEGER,
    simulated INTEGER NOT NULL DEFAULT 0,
    replayed TEXT,
    state TEXT,
    error TEXT,
    UNIQUE (agent, name)
);
-- The journal: each step's inputs and result. The first step of a day keeps the state from before it.
CREATE TABLE steps (
    book INTEGER NOT NULL REFERENCES books ON DELETE CASCADE,
    time INTEGER NOT NULL,
    version INTEGER NOT NULL,
    may_enter INTEGER NOT NULL,
    ready INTEGER,
    vetoes TEXT,
    equity REAL,
    invested INTEGER NOT NULL,
    checkpoint TEXT,
    PRIMARY KEY (book, time)
) WITHOUT ROWID;
CREATE TABLE paper_trades (
    book INTEGER NOT NULL REFERENCES books ON DELETE CASCADE,
    booked_at INTEGER NOT NULL,
    trade TEXT NOT NULL
);
CREATE INDEX paper_trades_of_book ON paper_trades (book);
CREATE TABLE decisions (
    book INTEGER NOT NULL REFERENCES books ON DELETE CASCADE,
    time INTEGER NOT NULL,
    symbol TEXT NOT NULL,
    action TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX decisions_of_book ON decisions (book);
-- What the agent saw of each entry that it went ahead with, and what came of it.
CREATE TABLE entries (
    agent TEXT NOT NULL REFERENCES agents,
    id TEXT NOT NULL,
    time INTEGER NOT NULL,
    symbol TEXT NOT NULL,
    payload TEXT NOT NULL,
    next_hour_pct REAL,
    pnl REAL,
    cancelled INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent, id)
);
CREATE TABLE shadows (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    agent TEXT NOT NULL REFERENCES agents,
    name TEXT NOT NULL,
    filter TEXT,
    rules TEXT,
    files TEXT,
    after INTEGER,
    error TEXT,
    UNIQUE (agent, name)
);
CREATE TABLE votes (
    shadow INTEGER NOT NULL REFERENCES shadows ON DELETE CASCADE,
    entry TEXT NOT NULL,
    vote TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (shadow, entry)
);
CREATE TABLE messages (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    body TEXT NOT NULL,
    stale_at INTEGER,
    delivery TEXT NOT NULL
);
CREATE INDEX undelivered ON messages (sequence) WHERE delivery = 'due';
