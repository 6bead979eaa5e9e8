-- A proposal's verdict on dates that no trial had seen, as JSON.
ALTER TABLE proposals ADD COLUMN confirmation TEXT;
