// A pod's volumes as directories, laid out as the kubelet lays them out.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Objects, PodSpec, Projection, Strings, Volume } from "./kube.ts";

/** The files of a ConfigMap or Secret volume. `localize` is applied to ConfigMaps' text. */
export function filesOf(
  { projected, secret }: Volume,
  objects: Objects,
  localize: (text: string) => string,
): Strings | undefined {
  const sources = secret ? [{ secret: { name: secret.secretName } }] : projected?.sources;
  if (!sources) return undefined;
  const files: Strings = {};
  for (const source of sources) {
    const { name, items } = Object.values(source)[0] as Projection;
    const { data = {} } = objects.one(source.secret ? "Secret" : "ConfigMap", name);
    for (const { key, path } of items ?? Object.keys(data).map((key) => ({ key, path: key }))) {
      assert.ok(!(path in files), `two sources give ${path}`);
      files[path] = source.secret ? objects.secret(name, key) : localize(data[key] ?? "");
    }
  }
  return files;
}

/** Puts the files in a new directory, swaps the link `..data` to it, and removes the old one. */
export function project(directory: string, files: Strings, mode?: number): void {
  const at = (...names: string[]) => join(directory, ...names);
  const version = fs.mkdtempSync(at("..version-"));
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(version, name)), { recursive: true });
    fs.writeFileSync(join(version, name), text, { mode });
  }
  fs.symlinkSync(basename(version), at("..data_tmp"));
  fs.renameSync(at("..data_tmp"), at("..data"));
  const present = fs.readdirSync(directory);
  const wanted = fs.readdirSync(version);
  for (const name of wanted) {
    if (!present.includes(name)) fs.symlinkSync(join("..data", name), at(name));
  }
  for (const name of present) {
    const current = wanted.includes(name) || name === "..data" || at(name) === version;
    if (!current) fs.rmSync(at(name), { recursive: true });
  }
}

/** Opens a claim to its group, as `fsGroup` does at each mount that the policy does not skip. */
export function applyFsGroup(directory: string, { securityContext }: PodSpec): void {
  const rootMatches = (fs.statSync(directory).mode & 0o2770) === 0o2770;
  if (rootMatches && securityContext.fsGroupChangePolicy === "OnRootMismatch") return;
  execFileSync("chmod", ["--recursive", "g+rwX", directory]);
  execFileSync("chmod", ["g+s", directory]);
}
