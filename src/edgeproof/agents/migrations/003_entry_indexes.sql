-- Each step and each closed trade looks up recent entries, and an agent may have many thousands.
CREATE INDEX entries_by_time ON entries (agent, time);
CREATE INDEX entries_by_symbol ON entries (agent, symbol, time);
