import type { Route } from "../route.ts";
import { routes as agents } from "./agents.ts";
import { routes as approvals } from "./approvals.ts";
import { routes as audit } from "./audit.ts";
import { routes as authzen } from "./authzen.ts";
import { routes as decide } from "./decide.ts";
import { routes as holds } from "./holds.ts";
import { routes as identity } from "./identity.ts";
import { routes as journal } from "./journal.ts";
import { routes as log } from "./log.ts";
import { routes as policy } from "./policy.ts";
import { routes as preview } from "./preview.ts";
import { routes as records } from "./records.ts";
import { routes as screen } from "./screen.ts";
import { routes as shadow } from "./shadow.ts";
import { routes as snapshots } from "./snapshots.ts";
import { routes as statements } from "./statements.ts";
import { routes as stops } from "./stops.ts";
import { routes as tools } from "./tools.ts";

/** Express matches routes in order, so the most frequently used come first. */
export const routes: Route[] = [
  ...decide,
  ...tools,
  ...holds,
  ...authzen,
  ...identity,
  ...records,
  ...approvals,
  ...stops,
  ...agents,
  ...policy,
  ...preview,
  ...screen,
  ...shadow,
  ...snapshots,
  ...audit,
  ...log,
  ...statements,
  ...journal,
];
