// How much the fault tests try. `make soak` sets CUSTODY_SOAK, and CUSTODY_SEED changes the choices.

import assert from "node:assert/strict";
import { sha256 } from "../../../../examples/lib/signing.ts";

export const SOAK = Boolean(process.env.CUSTODY_SOAK);
const SEED = process.env.CUSTODY_SEED ?? "1";

/** Gives a whole number below `limit`. */
export type Dice = (limit: number) => number;

/** The same throws for the same seed and `purpose`. */
export function dice(purpose: string): Dice {
  let throws = 0;
  return (limit) => sha256(`${SEED} ${purpose} ${throws++}`).readUIntBE(0, 6) % limit;
}

/** All of `items` in a soak, and otherwise `count` of them. */
export function sample<T>(items: readonly T[], count: number, purpose: string): T[] {
  const below = dice(purpose);
  const kept = [...items];
  while (!SOAK && kept.length > count) kept.splice(below(kept.length), 1);
  return kept;
}

/** Tries every item, so that one failure hides no other. */
export async function tryEach<T>(
  items: T[],
  name: (item: T) => string,
  attempt: (item: T) => Promise<void>,
) {
  const failures: string[] = [];
  for (const item of items) {
    await attempt(item).catch((error) => failures.push(`${name(item)}: ${error.message}`));
  }
  assert.ok(failures.length === 0, `${failures.length} failed:\n${failures.join("\n")}`);
}
