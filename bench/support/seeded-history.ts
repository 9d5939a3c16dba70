import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateHistory } from "../../test/support/history.ts";
import { startPostgres } from "../../test/support/postgres.ts";
import { seedDatabase } from "../../test/support/seed.ts";
import { startService, type TestService } from "../../test/support/service.ts";

/** Serves a history of `eventCount` mixed events while `work` runs. The database is cached in `directory`. */
export async function withHistory<T>(
  directory: string,
  eventCount: number,
  work: (service: TestService) => Promise<T>,
) {
  const home = join(directory, String(eventCount));
  mkdirSync(home, { recursive: true });
  const postgres = await startPostgres(home);
  try {
    if (!existsSync(join(home, "seeded"))) {
      console.error(`Seeding ${eventCount.toLocaleString("en-US")} events`);
      const history = await generateHistory({
        events: eventCount,
        agents: 1000,
        versions: 4,
        endMs: Date.now() - 60_000,
      });
      await seedDatabase(postgres.url, home, history);
      writeFileSync(join(home, "seeded"), "");
    }
    const service = await startService({ database: postgres.url, home });
    return await work(service).finally(() => service.stop());
  } finally {
    await postgres.stop();
  }
}
