// The reference implementation's published test data, read from $CUSTODY_VECTORS.

import { readFileSync } from "node:fs";
import { join } from "node:path";

export const VECTORS: string = process.env.CUSTODY_VECTORS ?? "";
/** The option of a test that needs them. */
export const skip: string | false = VECTORS === "" && "CUSTODY_VECTORS is not set";

/** Checks that the reference lacks. They may fail besides, where the verdict is already no. */
export const OUR_CHECKS = [
  "statement is labelled correctly",
  "authorization agrees with the receipt",
  "authorization is in the same log",
];

export function readVector<T>(...path: string[]): T {
  return JSON.parse(readFileSync(join(VECTORS, ...path), "utf8"));
}
