// An optional comparison with a Node.js baseline, which is kept outside this repository.

import { existsSync } from "node:fs";
import { Child } from "../examples/lib/child.ts";
import { inRepository, programPath } from "../examples/lib/repository.ts";
import { formatTable, whole } from "./table.ts";

const RACE = "../shared/yardstick/race";

type Line = number | { baseline: number; product: number; timesBetter: number };

export async function printYardstick(): Promise<void> {
  if (!existsSync(inRepository(RACE))) {
    console.log(`The race against a Node.js baseline was skipped: there is no ${RACE}.`);
    return;
  }
  console.log(
    "The embedded gateway against a Node.js baseline, which syncs only approval markers:\n",
  );
  const command = { command: inRepository(RACE), args: [programPath("agent-custody")] };
  const { code, stdout, stderr } = await new Child(command, inRepository()).finish();
  if (code !== 0) throw new Error(`${RACE} failed:\n${stderr}`);
  const rows = Object.entries(JSON.parse(stdout) as Record<string, Line>).map(([name, line]) =>
    typeof line === "number"
      ? [name, whole(line), whole(line), "-"]
      : [name, whole(line.baseline), whole(line.product), line.timesBetter.toFixed(2)],
  );
  console.log(formatTable([["", "baseline", "agent-custody", "times better"], ...rows]));
}
