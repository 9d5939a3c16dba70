-- Blocks of a history that the journal lost, and the conflicts that they caused. They are kept as evidence.
CREATE TABLE audit_abandoned_blocks (LIKE audit_blocks, abandoned_at timestamptz NOT NULL);
CREATE TABLE audit_abandoned_conflicts (LIKE audit_conflicts, abandoned_at timestamptz NOT NULL);
SELECT audit_protect('audit_abandoned_blocks'), audit_protect('audit_abandoned_conflicts');

CREATE VIEW audit_abandoned_log AS
  SELECT abandoned_at, first_seq + n - 1 AS seq, line AS event
  FROM audit_abandoned_blocks,
    string_to_table(rtrim(convert_from(events, 'UTF8'), E'\n'), E'\n') WITH ORDINALITY AS t (line, n);

-- Moves the events from `size` on to audit_abandoned_blocks, and deletes the rows derived from them. It runs with its
-- owner's rights, and cannot destroy an event. "warden migrate" grants it to the archiver's role only.
CREATE FUNCTION audit_abandon(size bigint) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  target record;
BEGIN
  LOCK TABLE audit_blocks, audit_conflicts IN EXCLUSIVE MODE;
  INSERT INTO audit_abandoned_blocks SELECT *, now() FROM audit_blocks WHERE first_seq >= size;
  INSERT INTO audit_abandoned_conflicts SELECT *, now() FROM audit_conflicts WHERE seq >= size;
  FOR target IN SELECT * FROM (VALUES
    ('audit_blocks', 'first_seq', size), ('audit_keys', 'seq', size), ('audit_conflicts', 'seq', size),
    ('audit_postings', 'block', size / 1024), ('audit_amounts', 'block', size / 1024),
    ('audit_tallies', 'block', size / 1024)
  ) AS t (table_name, column_name, first_value)
  LOOP
    EXECUTE format('ALTER TABLE %I DISABLE TRIGGER insert_only', target.table_name);
    EXECUTE format('DELETE FROM %I WHERE %I >= %s', target.table_name, target.column_name, target.first_value);
    EXECUTE format('ALTER TABLE %I ENABLE TRIGGER insert_only', target.table_name);
  END LOOP;
END $$;
REVOKE ALL ON FUNCTION audit_abandon FROM PUBLIC;
DO $$ BEGIN
  EXECUTE format('ALTER FUNCTION audit_abandon SET search_path = %I, pg_temp', current_schema());
END $$;
