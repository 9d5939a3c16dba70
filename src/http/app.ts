import type { Server } from "node:http";
import { createServer, IncomingMessage, ServerResponse } from "node:http";
import type { Express, NextFunction, Request, Response } from "express";
import express from "express";
import { WardenError } from "../shared/errors.ts";
import { addConsoleRoutes } from "./console/index.ts";
import { createRouteHandler, toClientError } from "./handler.ts";
import { buildOpenApiDocument } from "./openapi.ts";
import { sendResponse, sendProblem } from "./response.ts";
import { sendAuthzenConfiguration } from "./routes/authzen.ts";
import { routes } from "./routes/index.ts";
import type { Services } from "./services.ts";

function toExpressPath(path: string): string {
  return path.replace(/\{(\w+)\}/g, ":$1");
}

function createApp(services: Services): Express {
  const app = express();
  app.disable("x-powered-by").disable("etag");
  for (const route of routes) {
    app[route.method](toExpressPath(route.path), route.middleware ?? [], createRouteHandler(route, services));
  }
  for (const path of new Set(routes.map((route) => route.path))) {
    const methods = routes.filter((route) => route.path === path).map(({ method }) => method.toUpperCase());
    app.all(toExpressPath(path), (_, response) => {
      response.setHeader("Allow", methods.join(", "));
      throw new WardenError("method_not_allowed", `${path} takes ${methods.join(" or ")}.`, "method_not_allowed");
    });
  }

  app.get("/healthz", (_, response) => sendResponse(response, 200, "application/json", '{"status":"alive"}'));
  // This route needs no token, so concurrent requests share one check to bound the load.
  let pendingCheck: Promise<void> | undefined;
  app.get("/readyz", async (_, response) => {
    if (services.shutdownSignal.aborted) throw new WardenError("stopping", "This replica is stopping.", "unavailable");
    await (pendingCheck ??= services.journal.checkReadiness().finally(() => (pendingCheck = undefined)));
    const { version } = services.journal.policy;
    sendResponse(response, 200, "application/json", JSON.stringify({ status: "ready", policy_version: version }));
  });
  app.get("/metrics", async (_, response) => {
    const { registry } = services.metrics;
    sendResponse(response, 200, registry.contentType, await registry.metrics());
  });
  app.get("/.well-known/authzen-configuration", sendAuthzenConfiguration);
  let openApiJson: string | undefined;
  app.get("/openapi.json", (_, response) => {
    sendResponse(response, 200, "application/json", (openApiJson ??= JSON.stringify(buildOpenApiDocument(routes))));
  });

  addConsoleRoutes(app, services);

  app.use(() => {
    throw new WardenError("not_found", "No route matches this path. /openapi.json lists the routes.", "not_found");
  });
  // eslint-disable-next-line @typescript-eslint/no-unused-vars -- Express identifies an error handler by its four parameters
  app.use((error: unknown, _request: Request, response: Response, _next: NextFunction) => {
    const decodingError =
      error instanceof URIError && new WardenError("invalid_request", "The path has invalid percent-encoding.");
    sendProblem(response, decodingError || toClientError(error, services));
  });
  return app;
}

export function createHttpServer(services: Services): Server {
  const app = createApp(services);
  // Express changes the prototype of every request and response, which costs more than all its other work. These
  // subclasses create the objects with that prototype, so that the change is a no-op.
  class AppRequest extends IncomingMessage {}
  class AppResponse extends ServerResponse<AppRequest> {}
  app.request = Object.setPrototypeOf(AppRequest.prototype, app.request) as Express["request"];
  app.response = Object.setPrototypeOf(AppResponse.prototype, app.response) as Express["response"];
  const timeouts = {
    headersTimeout: 10_000,
    requestTimeout: 60_000,
    keepAliveTimeout: 75_000,
    connectionsCheckingInterval: 5000,
  };
  return createServer(
    { IncomingMessage: AppRequest, ServerResponse: AppResponse as typeof ServerResponse, ...timeouts },
    app,
  );
}
