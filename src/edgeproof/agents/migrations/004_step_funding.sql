-- What each step charged for funding. The table of rates may say more by the time that parity reads it.
ALTER TABLE steps ADD COLUMN funding TEXT;
