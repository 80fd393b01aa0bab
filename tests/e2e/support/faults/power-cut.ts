// What a disk may hold after a trace of operations, by POSIX's word alone: content lasts once its
// file is synced, and a name once its directory is.

import { linkSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { sha256 } from "../../../../examples/lib/signing.ts";
import { type Dice, dice } from "./effort.ts";
import type { Operation } from "./preload.ts";

/** What survives of all that was not synced. "everything" is no power cut at all. */
type Survival = "nothing" | "names" | "some" | "everything";
export const POWER_CUTS: Survival[] = ["nothing", "names", "some"];

/** A write, or without `bytes` a truncation. */
interface Edit {
  offset: number;
  bytes?: Buffer;
}

function edited(content: Buffer, edits: Edit[]): Buffer {
  const ends = edits.map(({ offset, bytes }) => offset + (bytes?.length ?? 0));
  const result = Buffer.alloc(Math.max(content.length, ...ends));
  content.copy(result);
  let size = content.length;
  for (const { offset, bytes } of edits) {
    if (bytes) bytes.copy(result, offset);
    else result.fill(0, offset);
    size = bytes ? Math.max(size, offset + bytes.length) : offset;
  }
  return result.subarray(0, size);
}

const zeroed = new WeakSet<Buffer>();

/** Whether the file's last write ends in zeros, in place of data that never arrived. */
export function endsInZeros({ content }: Entry): boolean {
  return content !== undefined && zeroed.has(content);
}

class File {
  readonly mode: number;
  #current: Buffer = Buffer.alloc(0);
  #durable: Buffer = Buffer.alloc(0);
  #unsynced: Edit[] = [];

  constructor(mode: number) {
    this.mode = mode;
  }

  edit(edit: Edit): void {
    this.#current = edited(this.#current, [edit]);
    this.#unsynced.push(edit);
  }

  sync(): void {
    this.#durable = edited(this.#durable, this.#unsynced.splice(0));
  }

  /** Linux then takes the pages for clean: they can be read, but no later sync writes them. */
  failSync(): void {
    this.#unsynced = this.#unsynced.filter(({ bytes }) => !bytes);
  }

  content(survival: Survival, below: Dice): Buffer {
    if (survival === "everything") return this.#current;
    if (survival !== "some" || this.#unsynced.length === 0) return this.#durable;
    const whole = below(this.#unsynced.length + 1);
    const kept = this.#unsynced.slice(0, whole);
    const torn = this.#unsynced[whole];
    if (torn?.bytes) {
      // The file may have grown before its data arrived.
      const part = torn.bytes.subarray(0, below(torn.bytes.length));
      if (below(2)) return edited(this.#durable, [...kept, { ...torn, bytes: part }]);
      const bytes = Buffer.from(torn.bytes).fill(0, part.length);
      const content = edited(this.#durable, [...kept, { ...torn, bytes }]);
      zeroed.add(content);
      return content;
    }
    return edited(this.#durable, kept);
  }
}

/** Names that change together. One without a node is removed. */
type Naming = [name: string, node?: Node][];

class Directory {
  readonly mode: number;
  readonly current = new Map<string, Node>();
  #durable = new Map<string, Node>();
  #unsynced: Naming[] = [];

  constructor(mode: number) {
    this.mode = mode;
  }

  static #apply(entries: Map<string, Node>, naming: Naming): Map<string, Node> {
    for (const [name, node] of naming) {
      if (node) entries.set(name, node);
      else entries.delete(name);
    }
    return entries;
  }

  change(...naming: Naming): void {
    Directory.#apply(this.current, naming);
    this.#unsynced.push(naming);
  }

  sync(): void {
    this.#durable = new Map(this.current);
    this.#unsynced = [];
  }

  entries(survival: Survival, below: Dice): Map<string, Node> {
    return this.#unsynced
      .filter(() => (survival === "some" ? below(2) : survival !== "nothing"))
      .reduce(Directory.#apply, new Map(this.#durable));
  }
}

type Node = File | Directory;

export interface Entry {
  path: string;
  mode: number;
  /** A directory has none. */
  content?: Buffer;
  /** An earlier entry for the same file. */
  linkTo?: string;
}

/** A directory that was empty when the trace began. */
export class Disk {
  readonly #root = new Directory(0o700);
  readonly #nodes: Node[] = [this.#root];
  readonly #byInode = new Map<string, Node>();

  constructor(trace: readonly Operation[]) {
    for (const operation of trace) this.record(operation);
  }

  record(operation: Operation): void {
    if (operation.done) this.#apply(operation);
    else if (operation.failed && operation.kind === "sync") {
      const node = this.#find(operation.path);
      if (node instanceof File) node.failSync();
    }
  }

  #find(path: string): Node | undefined {
    return path === "." ? this.#root : this.#parent(path)?.current.get(basename(path));
  }

  #parent(path: string): Directory {
    return this.#find(dirname(path)) as Directory;
  }

  #apply({ kind, path, from, inode, mode, offset, hex }: Operation): void {
    const name = basename(path);
    switch (kind) {
      case "create":
      case "mkdir": {
        const node = kind === "create" ? new File(mode) : new Directory(mode);
        this.#nodes.push(node);
        this.#byInode.set(inode, node);
        this.#parent(path).change([name, node]);
        break;
      }
      case "link":
        this.#parent(path).change([name, this.#find(from)]);
        break;
      case "rename": {
        const [source, target, node] = [this.#parent(from), this.#parent(path), this.#find(from)];
        if (source === target) {
          target.change([basename(from)], [name, node]);
        } else {
          source.change([basename(from)]);
          target.change([name, node]);
        }
        break;
      }
      case "remove":
        this.#parent(path).change([name]);
        break;
      case "write":
        (this.#byInode.get(inode) as File).edit({ offset, bytes: Buffer.from(hex, "hex") });
        break;
      case "truncate":
        (this.#byInode.get(inode) as File).edit({ offset });
        break;
      case "sync":
        (path === "." ? this.#root : (this.#byInode.get(inode) as Node)).sync();
        break;
      case "sync-volume":
        for (const node of this.#nodes) node.sync();
        break;
    }
  }

  /** Parents come before their entries. `chance` seeds what "some" keeps. */
  state(survival: Survival, chance = ""): Entry[] {
    const entries: Entry[] = [];
    const seen = new Map<File, Entry>();
    const visit = (directory: Directory, prefix: string): void => {
      const named = directory.entries(
        survival,
        dice(`${chance} ${this.#nodes.indexOf(directory)}`),
      );
      for (const [name, node] of [...named].sort(([a], [b]) => (a < b ? -1 : 1))) {
        const entry: Entry = { path: join(prefix, name), mode: node.mode };
        entries.push(entry);
        if (node instanceof Directory) {
          visit(node, entry.path);
          continue;
        }
        const first = seen.get(node);
        entry.linkTo = first?.path;
        entry.content =
          first?.content ?? node.content(survival, dice(`${chance} ${this.#nodes.indexOf(node)}`));
        if (!first) seen.set(node, entry);
      }
    };
    visit(this.#root, "");
    return entries;
  }
}

/** Most states share most of their contents. */
const digests = new WeakMap<Buffer, string>();

export function fingerprint(state: readonly Entry[]): string {
  const lines = state.map(({ path, content }) => {
    if (!content) return path;
    if (!digests.has(content)) digests.set(content, sha256(content).toString("hex"));
    return `${path} ${digests.get(content)}`;
  });
  return sha256(lines.join("\n")).toString("hex");
}

export function writeState(directory: string, state: readonly Entry[]): void {
  for (const { path, mode, content, linkTo } of state) {
    if (linkTo) linkSync(join(directory, linkTo), join(directory, path));
    else if (content) writeFileSync(join(directory, path), content, { mode });
    else mkdirSync(join(directory, path), { mode });
  }
}
