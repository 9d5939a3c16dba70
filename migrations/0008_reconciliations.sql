-- The report of each uploaded statement. JSON is stored as text, because jsonb rejects a NUL that a file may contain.
CREATE TABLE reconciliations (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  uploaded_by text NOT NULL,
  uploaded_ms bigint NOT NULL,
  summary text NOT NULL
);

CREATE TABLE reconciliation_findings (
  reconciliation bigint NOT NULL REFERENCES reconciliations ON DELETE CASCADE,
  position integer NOT NULL,
  -- Equal for the same finding in different uploads. It is also the key of the finding's alert.
  key text NOT NULL,
  finding text NOT NULL,
  PRIMARY KEY (reconciliation, position)
);
