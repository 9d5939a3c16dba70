// Prints docs/settings.md, from the schemas that check the environment.
import { Config } from "../src/server/config.ts";

const rows = Object.entries(Config.shape).map(([name, schema]) => {
  const fallback: unknown = schema.safeParse(undefined).data;
  return `| \`${name}\` | ${fallback === undefined ? "" : `\`${String(fallback)}\``} | ${schema.description?.replaceAll("|", "\\|")} |`;
});

console.log(`# Settings

The service and its commands read these environment variables. An empty variable counts as unset. If a value is invalid,
Warden does not start, and the error names the variable. For the settings in \`policy.yaml\`, see [Policy](policy.md).

| Variable | Default | Meaning |
| --- | --- | --- |
${rows.join("\n")}`);
