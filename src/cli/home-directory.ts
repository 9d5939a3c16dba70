/** Returns WARDEN_HOME. The configuration module is imported lazily, to keep CLI startup fast. */
export async function readHomeDirectory(): Promise<string> {
  return (await import("../server/config.ts")).readConfig().WARDEN_HOME;
}
