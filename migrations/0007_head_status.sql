-- JSON that every commit rewrites: the clock readings at that commit, and any lost commits. See `HeadStatus`.
ALTER TABLE head ADD COLUMN status text NOT NULL DEFAULT '{}';
