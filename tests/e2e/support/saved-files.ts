// Files as Windows, editors, jq and Kubernetes leave them.

import { mkdirSync } from "node:fs";
import { canonical } from "../../../examples/lib/signing.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { project } from "./kube-volumes.ts";

export type Resave = (text: string) => string;

const crlf: Resave = (text) => text.replaceAll("\n", "\r\n");

/** Ways to save any text that must change no result. */
export const HARMLESS: Record<string, Resave> = {
  "CRLF line ends": crlf,
  "a byte-order mark and CRLF": (text) => `\uFEFF${crlf(text)}`,
  "no final newline": (text) => text.trimEnd(),
  "blank lines around it and spaces after each line": (text) =>
    `\n${text.replaceAll("\n", "  \n")}\n\n`,
};

/** What `jq -caS .` prints for one JSON value: one line, in ASCII, with its keys sorted. */
export function throughJq(text: string): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${canonical(JSON.parse(text)).replace(/[\u0080-\uffff]/g, escaped)}\n`;
}

/** As `>` does in Windows PowerShell. */
export function asUtf16(text: string): Buffer {
  return Buffer.from(`\uFEFF${crlf(text)}`, "utf16le");
}

/** A ConfigMap or Secret, whose updates replace all of its files in one step. */
export class Mount {
  readonly #directory: string;
  readonly #files: Record<string, string> = {};

  constructor(workspace: Workspace, directory: string) {
    this.#directory = workspace.path(directory);
    mkdirSync(this.#directory, { recursive: true });
  }

  update(changes: Record<string, string | object>): void {
    for (const [name, content] of Object.entries(changes)) {
      this.#files[name] = typeof content === "string" ? content : JSON.stringify(content);
    }
    project(this.#directory, this.#files);
  }
}
