// Looks for secrets in whatever the programs left behind. Every store that holds any part of a
// call must be searched by privacy-markers.test.ts.

import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import type { Service } from "../../../examples/lib/service.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";

/** Bytes as Latin-1 text, by the name of the place that they came from. */
type Haystack = Map<string, string>;

/** A run can start anywhere within a unit, so each offset is tried. */
const ENCODINGS = [
  { encoding: "base64", run: /[A-Za-z0-9+/_-]{16,}/g, offsets: [0, 1, 2, 3] },
  { encoding: "hex", run: /[0-9a-fA-F]{24,}/g, offsets: [0, 1] },
] as const;

/** The text, and all that decodes out of it at any depth. It assumes no file format. */
function* layersOf(text: string): Generator<string> {
  yield text;
  for (const { encoding, run, offsets } of ENCODINGS) {
    for (const encoded of new Set(text.match(run))) {
      for (const offset of offsets) {
        yield* layersOf(Buffer.from(encoded.slice(offset), encoding).toString("latin1"));
      }
    }
  }
}

function readIfPresent(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch (error) {
    // A running program renames its drafts.
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return "";
    throw error;
  }
}

/** The name and content of every file in the workspace, but for those in `except`. */
export function filesOf(workspace: Workspace, except: readonly string[]): Haystack {
  const haystack: Haystack = new Map();
  for (const entry of readdirSync(workspace.directory, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const name = relative(workspace.directory, path);
    if (entry.isFile() && !except.includes(name)) {
      haystack.set(name, `${name}\n${readIfPresent(path)}`);
    }
  }
  return haystack;
}

export type Speaker = Pick<Service, "child"> & { metricsUrl?: string };

/** What the programs printed, and the metrics of those that still serve them. */
export async function diagnosticsOf(programs: readonly Speaker[]): Promise<Haystack> {
  const haystack: Haystack = new Map();
  for (const { child, metricsUrl } of programs) {
    const name = child.process.spawnargs.join(" ");
    haystack.set(`stderr of ${name} (${child.process.pid})`, child.stderr);
    if (metricsUrl && child.running) {
      haystack.set(`metrics of ${name}`, await (await fetch(metricsUrl)).text());
    }
  }
  return haystack;
}

interface Sighting {
  marker: string;
  place: string;
}

export function findMarkers(markers: readonly string[], ...haystacks: Haystack[]): Sighting[] {
  return haystacks
    .flatMap((haystack) => [...haystack])
    .flatMap(([place, text]) => {
      const layers = [...layersOf(text)].join("\n");
      return markers
        .filter((marker) => layers.includes(marker))
        .map((marker) => ({ marker, place }));
    });
}
