import { pino, type Logger } from "pino";

/** Creates a logger that writes JSON lines to standard error. */
export function createLogger(level: string): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, timestamp: pino.stdTimeFunctions.isoTime, formatters }, pino.destination(2));
}
