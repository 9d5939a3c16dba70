-- The engine version whose keys and canonical forms the state uses. Warden rebuilds older state from the log.
ALTER TABLE head ADD COLUMN engine smallint NOT NULL DEFAULT 1;
UPDATE head SET engine = 2 WHERE size = 0;

-- The engine version that wrote a batch. The constraint stops a replica of an earlier release from committing: it would
-- not find entries under their new keys, and could allow a payment twice. Its existing rows are not checked.
ALTER TABLE changes ADD COLUMN engine smallint NOT NULL DEFAULT 1;
ALTER TABLE changes ADD CONSTRAINT warden_was_upgraded CHECK (engine >= 2) NOT VALID;
