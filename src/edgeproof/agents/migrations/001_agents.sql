-- Times are milliseconds in UTC. Columns that hold documents hold JSON.
CREATE TABLE agents (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    kind TEXT NOT NULL,
    cash REAL NOT NULL,
    policy TEXT NOT NULL,
    locked TEXT NOT NULL,
    history_from TEXT,
    created_at INTEGER NOT NULL
);
CREATE TABLE versions (
    agent TEXT NOT NULL REFERENCES agents,
    number INTEGER NOT NULL,
    rules TEXT NOT NULL,
    files TEXT NOT NULL,
    changes TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    author TEXT NOT NULL,
    reason TEXT NOT NULL,
    proposal INTEGER,
    PRIMARY KEY (agent, number)
);
CREATE TABLE trades (
    agent TEXT NOT NULL REFERENCES agents,
    symbol TEXT NOT NULL,
    side TEXT NOT NULL,
    entry_time INTEGER NOT NULL,
    exit_time INTEGER NOT NULL,
    entry_price REAL,
    exit_price REAL,
    pnl REAL NOT NULL,
    return_pct REAL,
    reason TEXT,
    features TEXT NOT NULL,
    source TEXT NOT NULL,
    review INTEGER,
    PRIMARY KEY (agent, entry_time, symbol, side, exit_time)
);
CREATE TABLE days (
    agent TEXT NOT NULL REFERENCES agents,
    start INTEGER NOT NULL,
    return_pct REAL NOT NULL,
    source TEXT NOT NULL,
    review INTEGER,
    PRIMARY KEY (agent, start)
);
CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL REFERENCES agents,
    time INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    losses INTEGER NOT NULL,
    diagnosis TEXT NOT NULL,
    rounds TEXT NOT NULL
);
CREATE TABLE trials (
    agent TEXT NOT NULL REFERENCES agents,
    data_start INTEGER NOT NULL,
    data_end INTEGER NOT NULL,
    count INTEGER NOT NULL
);
CREATE TABLE proposals (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL REFERENCES agents,
    review INTEGER NOT NULL REFERENCES reviews,
    base_version INTEGER NOT NULL,
    status TEXT NOT NULL,
    rules TEXT NOT NULL,
    files TEXT NOT NULL,
    analysis TEXT NOT NULL,
    gate TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    offered_at INTEGER,
    decided_at INTEGER,
    decided_by TEXT,
    note TEXT
);
CREATE UNIQUE INDEX one_waiting_proposal ON proposals (agent) WHERE status IN ('pending', 'trial');
CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    agent TEXT NOT NULL REFERENCES agents,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    proposal INTEGER,
    detail TEXT NOT NULL
);
