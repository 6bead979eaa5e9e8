-- Some files do not say when a trade began. Its `entry_time` is part of the key, so it then repeats `exit_time`.
ALTER TABLE trades ADD COLUMN entry_known INTEGER NOT NULL DEFAULT 1;
