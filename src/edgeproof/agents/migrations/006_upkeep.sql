-- Why a step was taken without its strategy, with only the positions' own exits.
ALTER TABLE steps ADD COLUMN down TEXT;
ALTER TABLE decisions ADD COLUMN code TEXT;
-- What pruning has taken out of the account's journal, as JSON.
ALTER TABLE books ADD COLUMN pruned TEXT;
ALTER TABLE messages ADD COLUMN made_at INTEGER;
