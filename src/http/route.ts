import type { Request, RequestHandler, Response } from "express";
import type { z } from "zod";
import type { Caller, Role } from "../identity/index.ts";
import type { Services } from "./services.ts";

export interface RequestContext<Body, Query> {
  services: Services;
  caller: Caller;
  params: Record<string, string>;
  body: Body;
  query: Query;
  request: Request;
  response: Response;
}

/** One operation of the API. Both the request handler and the OpenAPI document are generated from it. */
export interface Route<Body = unknown, Query = unknown> {
  method: "get" | "post" | "put" | "delete";
  /** A path parameter is written as `{name}`. */
  path: string;
  summary: string;
  /** The caller must have at least one of these roles. */
  roles: readonly Role[];
  /** Runs before authentication. */
  middleware?: RequestHandler;
  /**
   * Set if `handle` passes the caller as the `token` of its command. The gate then checks for a revocation, which saves
   * the request a separate read of the journal.
   */
  checksRevocation?: true;
  body?: z.ZodType<Body>;
  /** The media type of a body that `handle` reads from `request` itself. */
  rawBodyType?: string;
  /** Overrides `MAX_BODY_BYTES`. */
  maxBodyBytes?: number | ((services: Services) => number);
  query?: z.ZodType<Query>;
  /** The schema of a JSON response, or the media type of any other response. */
  responseType: z.ZodType | string;
  /** Returns the response body, or undefined if it wrote to `response`. A `WardenError` becomes a problem document. */
  handle(context: RequestContext<Body, Query>): unknown;
}

export function defineRoute<Body = undefined, Query = undefined>(definition: Route<Body, Query>): Route {
  return definition;
}
