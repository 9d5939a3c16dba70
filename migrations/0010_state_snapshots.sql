-- Copy-on-write snapshots of `cells`, from which a backtest starts. A snapshot is the state before the event `seq`.
CREATE TABLE state_snapshots (
  seq bigint PRIMARY KEY,
  at_ms bigint NOT NULL,
  engine smallint NOT NULL
);

-- The newest snapshot when the row was written. The row belongs to every later snapshot.
ALTER TABLE cells ADD COLUMN since_seq bigint NOT NULL DEFAULT 0;

-- An overwritten or deleted row. It belongs to the snapshots after `since_seq`, up to and including `until_seq`.
CREATE TABLE cell_versions (
  key text COLLATE "C" NOT NULL,
  since_seq bigint NOT NULL,
  until_seq bigint NOT NULL,
  value text NOT NULL,
  made_ms bigint,
  PRIMARY KEY (key, until_seq)
);
CREATE INDEX cell_versions_until ON cell_versions (until_seq);

CREATE FUNCTION save_cell_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO cell_versions
  SELECT OLD.key, OLD.since_seq, max(seq), OLD.value, OLD.made_ms FROM state_snapshots HAVING max(seq) > OLD.since_seq
  ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

-- The condition limits the function to one call for each key and snapshot.
CREATE TRIGGER cell_updated AFTER UPDATE ON cells
  FOR EACH ROW WHEN (OLD.since_seq < NEW.since_seq) EXECUTE FUNCTION save_cell_version();
CREATE TRIGGER cell_deleted AFTER DELETE ON cells FOR EACH ROW EXECUTE FUNCTION save_cell_version();
