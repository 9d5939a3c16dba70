import type { Express } from "express";
import { Router } from "express";
import type { Services } from "../services.ts";
import { addStaticFileRoutes } from "./files.ts";
import { addSignInRoutes } from "./sign-in.ts";

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "font", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // Prevents any string from being parsed as markup or script, even if a page has a bug.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const HEADERS = {
  "Content-Security-Policy": CONTENT_SECURITY_POLICY,
  "Cache-Control": "no-store",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "X-Frame-Options": "DENY",
};

/** Serves the pages and the sign-in routes under /console. The pages use /v1 for everything else. */
export function addConsoleRoutes(app: Express, services: Services): void {
  const router = Router();
  const isHttps = services.sessions.origin?.startsWith("https:");
  router.use((_, response, next) => {
    response.set({ ...HEADERS, ...(isHttps && { "Strict-Transport-Security": "max-age=31536000" }) });
    next();
  });
  addSignInRoutes(router, services);
  addStaticFileRoutes(router);
  app.use("/console", router);
  app.get("/", (_, response) => response.redirect("/console/"));
}
