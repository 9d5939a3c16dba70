ALTER TABLE reconciliation_findings
  ADD kind text GENERATED ALWAYS AS (substring(finding FROM '"kind":"(\w+)"')) STORED;

-- The history of each finding's reviews. The latest row applies to every upload that has the finding's key.
CREATE TABLE finding_reviews (
  key text NOT NULL,
  id bigint GENERATED ALWAYS AS IDENTITY,
  state text NOT NULL CHECK (state IN ('open', 'reviewed')),
  -- JSON as text: the user, the time and the note.
  review text NOT NULL,
  PRIMARY KEY (key, id)
);
