import { z } from "zod";
import { Problem } from "./response.ts";
import type { Route } from "./route.ts";

function toJsonSchema(schema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const converted = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  delete converted.$schema;
  return converted;
}

function buildParameters({ path, query }: Route): object[] {
  const pathParameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const { properties = {}, required = [] } = query ? toJsonSchema(query, "input") : {};
  const queryParameters = Object.entries(properties).map(([name, schema]) => ({
    name,
    in: "query",
    required: required.includes(name),
    schema,
  }));
  return [...pathParameters, ...queryParameters];
}

function buildOperation(route: Route): object {
  const { method, path, summary, roles, body, rawBodyType, responseType } = route;
  const resourcePath = path.replace("/v1", "");
  const toJsonContent = (schema: object): object => ({ "application/json": { schema } });
  return {
    operationId: method + resourcePath.replace(/\W+(\w?)/g, (_, letter: string) => letter.toUpperCase()),
    summary,
    description: `Needs the role ${roles.join(" or ")}.`,
    tags: [resourcePath.split("/")[1]],
    parameters: buildParameters(route),
    requestBody: rawBodyType
      ? { required: true, content: { [rawBodyType]: {} } }
      : body && { required: !body.safeParse({}).success, content: toJsonContent(toJsonSchema(body, "input")) },
    responses: {
      200: {
        description: summary,
        content:
          typeof responseType === "string"
            ? { [responseType]: {} }
            : toJsonContent(toJsonSchema(responseType, "output")),
      },
      default: { $ref: "#/components/responses/Problem" },
    },
  };
}

export function buildOpenApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) (paths[route.path] ??= {})[route.method] = buildOperation(route);
  const problem = { "application/problem+json": { schema: toJsonSchema(Problem, "output") } };
  return {
    openapi: "3.1.0",
    info: { title: "Warden", version: "1", license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    security: [{ caller: [] }],
    paths,
    components: {
      securitySchemes: { caller: { type: "http", scheme: "bearer", bearerFormat: "JWT" } },
      responses: { Problem: { description: "A refused request or a server error.", content: problem } },
    },
  };
}
