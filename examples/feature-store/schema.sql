-- A bitemporal, append-only feature store: a correction is a new row with the same event_time.
CREATE TABLE customer_exposure (
  customer text NOT NULL,
  exposure numeric(18, 2) NOT NULL,
  -- When the figure was true.
  event_time timestamptz NOT NULL,
  -- When the store recorded it.
  recorded_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  PRIMARY KEY (customer, event_time, recorded_at)
);

INSERT INTO customer_exposure (customer, exposure, event_time, recorded_at) VALUES
  ('C-1001', 39000.00, now() - interval '2 days', now() - interval '2 days'),
  ('C-1001', 41000.00, now() - interval '2 hours', now() - interval '2 hours'),
  -- A correction of the row above. This is the exposure as of now.
  ('C-1001', 42000.00, now() - interval '2 hours', now() - interval '1 hour'),
  -- A forecast, which is not true yet.
  ('C-1001', 15000.00, now() + interval '1 day', now() - interval '1 hour'),
  -- A late-arriving row: valid since an hour ago, but not recorded until tomorrow.
  ('C-1001', 20000.00, now() - interval '1 hour', now() + interval '1 day'),
  -- A customer whose figure has stopped being updated.
  ('C-2002', 500.00, now() - interval '30 days', now() - interval '30 days');
