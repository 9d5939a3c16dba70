/** What each clock read at one moment. */
export interface ClockReadings {
  databaseMs: number;
  hostMs: number;
  /** Identifies one boot of one host. Uptimes are comparable only if it is present and equal. */
  bootId: string | undefined;
  uptimeMs: number;
}

/** Evidence that the journal lacks events that were committed. */
export interface Loss {
  message: string;
  /** The signed checkpoint that the journal's log does not extend. */
  checkpoint: string;
}

/** The JSON in `head.status`. It changes only together with `head.size`. */
export interface HeadStatus {
  /** The readings at the last commit. Absent if an earlier release made that commit. */
  clocks?: ClockReadings;
  /** How far log time was ahead of the database's clock when an admin last accepted the clock. */
  acceptedLeadMs?: number;
  /** Set from the detection of a loss until its acknowledgement. */
  loss?: Loss;
  /** The log time and the log size after the latest acknowledgement of a loss. It covers every earlier checkpoint. */
  acknowledged?: { atMs: number; size: number };
}
