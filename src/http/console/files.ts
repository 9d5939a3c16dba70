import { readdir, readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Router } from "express";
import { WardenError } from "../../shared/errors.ts";
import { PACKAGE_ROOT } from "../../shared/release.ts";

const BUILD_DIRECTORY = join(PACKAGE_ROOT, "dist/console");

interface StaticFile {
  plain: Buffer;
  gzipped?: Buffer;
}

async function loadStaticFile(name: string): Promise<[string, StaticFile]> {
  const plain = await readFile(join(BUILD_DIRECTORY, name));
  return [name, { plain, gzipped: name.endsWith(".woff2") ? undefined : await promisify(gzip)(plain) }];
}

/** Loads all files at once, so that a rebuild cannot mix two builds and no request path is used as a file path. */
async function loadStaticFiles(): Promise<Map<string, StaticFile>> {
  const assets = await readdir(join(BUILD_DIRECTORY, "assets"));
  return new Map(await Promise.all(["index.html", ...assets.map((name) => `assets/${name}`)].map(loadStaticFile)));
}

export function addStaticFileRoutes(router: Router): void {
  let filesPromise: Promise<Map<string, StaticFile>> | undefined;
  router.get("/{*page}", async (request, response, next) => {
    const files = await (filesPromise ??= loadStaticFiles().catch((cause: unknown) => {
      filesPromise = undefined;
      throw new WardenError("console_not_built", 'The console has not been built. Run "make build".', "unavailable", {
        cause,
      });
    }));
    const isAsset = request.path.startsWith("/assets/");
    const name = isAsset ? request.path.slice(1) : "index.html";
    const file = files.get(name);
    if (!file) return next();
    // An asset's file name contains its content hash.
    if (isAsset) response.set("Cache-Control", "public, max-age=31536000, immutable");
    const gzipped = request.acceptsEncodings("gzip") && file.gzipped;
    if (gzipped) response.set("Content-Encoding", "gzip");
    response
      .vary("Accept-Encoding")
      .type(extname(name))
      .send(gzipped || file.plain);
  });
}
