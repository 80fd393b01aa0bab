// Capture rules, commitments and disclosures, written without the C++.

import { randomBytes } from "node:crypto";
import type { Config } from "../../../examples/lib/deployment.ts";
import type { Receipt } from "../../../examples/lib/receipts.ts";
import { canonical, sha256 } from "../../../examples/lib/signing.ts";

export const MODES = ["digest", "encrypted"] as const;
export type Mode = (typeof MODES)[number];

export const CAPTURE_ENV = { CAPTURE_KEY: randomBytes(32).toString("hex") };
export const WITH_CAPTURE_KEY = "--capture-key-env=CAPTURE_KEY";

interface Side {
  mode: Mode | "clear";
  clear?: string[];
}

export type Rule = Partial<Record<"args" | "result" | "facts", Side>>;

/** Config changes for `rules`. The gateway needs CAPTURE_ENV. */
export function capturing(rules: Record<string, Rule>): Config {
  return { capture: rules, captureKeyEnv: "CAPTURE_KEY" };
}

/** The paths in a receipt's note, dotted and sorted. */
export function withheldPaths({ capture }: Receipt): string[] {
  return (capture?.withheld ?? []).map((path) => path.join(".")).sort();
}

export type Tree = Record<string, unknown>;

export function valueAt(root: object, path: string): unknown {
  return path.split(".").reduce<unknown>((node, key) => (node as Tree | undefined)?.[key], root);
}

/** Sets the value at a dotted path, making the objects on the way. */
export function setAt(root: object, path: string, value: unknown): void {
  const [key = "", ...rest] = path.split(".");
  const node = root as Tree;
  if (rest.length === 0) {
    node[key] = value;
  } else {
    node[key] ??= {};
    setAt(node[key] as Tree, rest.join("."), value);
  }
}

export function saltedDigest(value: unknown, salt: Buffer): string {
  return sha256(salt, canonical(value)).toString("hex");
}

export function saltsFile(receiptId: string): string {
  return `receipts/salts/${receiptId}.json`;
}
