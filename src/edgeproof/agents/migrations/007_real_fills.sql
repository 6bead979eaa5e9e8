-- What a bot has posted to the API. `fill` is a JSON document.
CREATE TABLE fills (
    agent TEXT NOT NULL REFERENCES agents,
    id TEXT NOT NULL,
    fill TEXT NOT NULL,
    PRIMARY KEY (agent, id)
);
-- The closed trades of the files that were reconciled. Those of one file share its `file_start`.
CREATE TABLE real_trades (
    agent TEXT NOT NULL REFERENCES agents,
    file_start INTEGER NOT NULL,
    symbol TEXT NOT NULL,
    first_time INTEGER NOT NULL,
    exit_time INTEGER NOT NULL,
    pnl REAL NOT NULL,
    value REAL
);
CREATE INDEX real_trades_of_agent ON real_trades (agent);
-- An agent's paper accounts pay these costs in the steps after `after`.
CREATE TABLE cost_changes (
    agent TEXT NOT NULL REFERENCES agents,
    after INTEGER NOT NULL,
    costs TEXT NOT NULL,
    PRIMARY KEY (agent, after)
);
-- The backtest that a version is held to, and whether the worker has said that its record fell short.
CREATE TABLE watches (
    agent TEXT NOT NULL REFERENCES agents,
    version INTEGER NOT NULL,
    promise TEXT NOT NULL,
    announced INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent, version)
);
