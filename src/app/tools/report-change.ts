import type { Identity } from "../../gate/call.ts";
import { WardenError } from "../../shared/errors.ts";
import { getOwnProperty } from "../../shared/json.ts";
import type { Dependencies } from "../dependencies.ts";

/** Raises an alert if `pin`, the hash of a tool's current definition, differs from the policy's. Returns whether it does. */
export async function reportToolChange(
  { journal }: Dependencies<"journal">,
  { surface }: Identity,
  name: string,
  pin: string,
): Promise<{ changed: boolean }> {
  const { settings, version } = await journal.readActivePolicy();
  const tool = getOwnProperty(settings.tools, name);
  if (tool?.surface !== surface)
    throw new WardenError("unknown_tool", `The policy has no such tool on the ${surface} surface.`);
  if (tool.pin === undefined || tool.pin === pin) return { changed: false };
  await journal.submit({
    type: "alert",
    kind: "tool_changed",
    // The key excludes `pin`, so that a server whose definition changes on every request raises one alert.
    key: `tool ${version} ${name}`,
    message:
      `The proxy withholds ${name}, because its definition hashes to ${pin} and the policy pins ${tool.pin}. ` +
      'Review the change with "warden policy pin", then publish the policy.',
  });
  return { changed: true };
}
