import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { listPolicyFiles, readSource, SETTINGS_FILE } from "../../policy/directory.ts";
import { writePins } from "../../policy/pins.ts";
import { parseSettings } from "../../policy/settings/index.ts";
import { listUpstreamTools } from "../../proxy/draft.ts";
import { WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";
import { escapeInvisible } from "../../shared/text.ts";
import { printResult, type OutputOptions } from "../output.ts";

interface Options extends OutputOptions {
  surface?: string;
  header?: string[];
}

export async function runPolicyPin(directory: string, server: string[], options: Options): Promise<void> {
  await listPolicyFiles(directory);
  const file = join(directory, SETTINGS_FILE);
  const yaml = await readSource(file);
  const { tools: entries } = parseSettings(yaml, file);
  const tools = await listUpstreamTools(server, options.header);
  const listedTools = tools.filter(({ definition: { name } }) => {
    const surface = getOwnProperty(entries, name)?.surface;
    return surface !== undefined && surface === (options.surface ?? surface);
  });
  if (listedTools.length === 0) throw new WardenError("no_tools", `${file} lists none of the server's tools.`);

  const pinnedYaml = writePins(yaml, new Map(listedTools.map(({ definition, pin }) => [definition.name, pin])));
  const { tools: pinnedEntries } = parseSettings(pinnedYaml, file);
  const unwrittenTool = listedTools.find(({ definition, pin }) => pinnedEntries[definition.name]?.pin !== pin);
  if (unwrittenTool) {
    const message = `${unwrittenTool.definition.name} has no entry of its own under "tools" in ${file}, so it cannot be pinned.`;
    throw new WardenError("invalid_policy", message);
  }
  await writeFile(file, pinnedYaml);

  const changed = listedTools
    .filter(({ definition, pin }) => (entries[definition.name]?.pin ?? pin) !== pin)
    .map(({ definition }) => definition);
  const unlisted = tools.filter((tool) => !listedTools.includes(tool)).map(({ definition }) => definition.name);
  printResult(options, { pinned: listedTools.map(({ definition }) => definition.name), changed, unlisted }, () =>
    [
      ...changed.flatMap((tool) => [
        `${tool.name} has changed. It is now:`,
        ...JSON.stringify(tool, null, 2).split("\n"),
      ]),
      `Pinned ${listedTools.length} of the server's ${tools.length} tools in ${file}.`,
      ...(unlisted.length > 0 ? [`Not in the policy: ${unlisted.join(", ")}.`] : []),
      `To apply the pins, run: warden policy publish ${directory} --reason TEXT`,
    ].map(escapeInvisible),
  );
}
