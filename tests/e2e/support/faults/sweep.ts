// Runs a scenario on the real programs once for each thing that can befall its disk.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import type { TestContext } from "node:test";
import type { Harmless } from "./harmless-syncs.ts";
import { Disk, type Entry, endsInZeros, fingerprint, POWER_CUTS, writeState } from "./power-cut.ts";
import { DISK_FAULTS, type DiskFault, type Operation, Preload } from "./preload.ts";
import { type Fact, FaultSite } from "./site.ts";

/** Written through a mapping or through stdio, which the library cannot see. Nothing reads them. */
const UNTRACED = /-shm$|\/LOG(\.old\.\d+)?$/;
const ROCKSDB_LOGS = /\/(MANIFEST-\d+|\d+\.log)$/;

/** The operations that a fault can strike, if not all. */
const ONLY_AT: Partial<Record<DiskFault["kind"], RegExp>> = {
  short: /write/,
  full: /create|mkdir|link|rename|write|allocate/,
};

export interface Scenario {
  name: string;
  /** Starts from no stores at all. It calls `begin` where faults are to start, and throws at one. */
  play(site: FaultSite, begin: () => void): Promise<void>;
  /** Starts again on whatever is there, does more work, and asserts the promises. */
  recover(site: FaultSite): Promise<void>;
  /** Faults that no sample leaves out, by patterns for their names. */
  alwaysTried: RegExp[];
  harmless: Harmless;
}

interface Cut {
  name: string;
  state: Entry[];
  facts: Fact[];
}

export interface Sync {
  at: number;
  /** The path, and the last thing seen from outside, such as `log.jsonl after arrived`. */
  name: string;
  /** Whether other syncs do its work before anything more is seen from outside. */
  covered: boolean;
}

function isSync({ kind }: Operation): boolean {
  return kind === "sync" || kind === "sync-volume";
}

function pathOf({ kind, path }: Operation): string {
  return kind === "sync-volume"
    ? "the volume"
    : path
        .replace(/\.[^.]+\.tmp$/, ".tmp")
        .replace(/[0-9a-f][0-9a-f-]{15,}|(?<=log-|\+new)\w+/g, "*");
}

export class Sweep {
  readonly #site: FaultSite;
  readonly #scenario: Scenario;
  readonly #preload: Preload;
  /** The keys and configs, which are not the programs' to change. */
  readonly #given: string[];
  #first = 0;
  /** Of a run without faults. */
  #trace: Operation[] = [];
  #facts: Fact[] = [];
  #cuts = new Map<string, Cut>();

  private constructor(site: FaultSite, scenario: Scenario) {
    this.#site = site;
    this.#scenario = scenario;
    this.#preload = new Preload(site.outside);
    this.#given = readdirSync(site.directory);
    site.now = () => this.#preload.count();
  }

  /** Plays it once without faults, and asserts that the trace explains all that it left. */
  static async record(t: TestContext, scenario: Scenario): Promise<Sweep> {
    const site = await FaultSite.open(t);
    const sweep = new Sweep(site, scenario);
    await sweep.#play(undefined, () => {
      sweep.#first = site.now();
    });
    await site.close();
    sweep.#trace = sweep.#preload.trace();
    sweep.#facts = site.facts;
    sweep.#assertTraced();
    sweep.#cuts = sweep.#cutsOf(sweep.#trace, sweep.#first);
    return sweep;
  }

  #assertTraced(): void {
    const site = this.#site;
    const real = readdirSync(site.directory, { recursive: true, encoding: "utf8" })
      .filter((path) => !this.#given.includes(path.split("/")[0] ?? ""))
      .map((path) => {
        const isFile = statSync(site.path(path)).isFile();
        return { path, content: isFile ? readFileSync(site.path(path)) : undefined };
      });
    const listing = (entries: Pick<Entry, "path" | "content">[]) =>
      entries
        .filter(({ path }) => !UNTRACED.test(path))
        .map((entry) => `${entry.path} ${fingerprint([{ ...entry, mode: 0 }])}`)
        .sort();
    assert.deepEqual(listing(new Disk(this.#trace).state("everything")), listing(real));
  }

  #reset(state: Entry[], facts: Fact[]): void {
    const site = this.#site;
    for (const name of readdirSync(site.directory)) {
      if (!this.#given.includes(name)) site.remove(name);
    }
    writeState(site.directory, state);
    site.facts = [...facts];
  }

  #play(fault?: DiskFault, begin = () => {}): Promise<void> {
    this.#reset([], []);
    this.#preload.forget();
    this.#site.environment = this.#preload.watching(this.#site.directory, fault);
    return this.#scenario.play(this.#site, begin);
  }

  async #recover(): Promise<void> {
    const site = this.#site;
    await site.promptly(() => this.#scenario.recover(site)).finally(() => site.close());
  }

  get #points(): number[] {
    return [...this.#trace.keys()].slice(this.#first);
  }

  get operations(): number {
    return this.#points.length;
  }

  describe(at: number): string {
    const operation = this.#trace[at];
    return operation ? `operation ${at} (${operation.kind} ${pathOf(operation)})` : "the end";
  }

  faults(): DiskFault[] {
    return this.#points
      .flatMap((at) => DISK_FAULTS.map((kind) => ({ kind, at })))
      .filter(({ kind, at }) => ONLY_AT[kind]?.test(this.#trace[at]?.kind ?? "") ?? true);
  }

  /**
   * Plays with the fault, and recovers on a sound disk. Then cuts the power, in case the recovery
   * built on something that was never synced, and recovers again.
   */
  async inject(fault: DiskFault): Promise<void> {
    const site = this.#site;
    await site.promptly(() =>
      this.#play(fault).catch((error) => {
        // A short write is no error, so it must stop nothing.
        if (fault.kind === "short") throw error;
      }),
    );
    await site.close();
    const told = site.facts.slice();
    const spoiled = this.#preload.trace();
    site.environment = this.#preload.watching(site.directory);
    await this.#recover();

    const lastWord = site.facts.at(-1)?.at;
    const state = new Disk(this.#preload.trace().slice(0, lastWord)).state("nothing");
    await this.survive({ name: "the recovery", state, facts: site.facts });
    // A recovery's own syncs would hide that a failed one was ignored.
    const struck = spoiled[fault.at];
    if (fault.kind === "error-before" && struck && isSync(struck)) {
      const early = new Disk(spoiled.slice(0, told.at(-1)?.at ?? 0)).state("nothing");
      await this.survive({ name: "the last answer", state: early, facts: told });
    }
  }

  /** Each distinct state that a power cut can leave, with the most that had been seen by then. */
  #cutsOf(trace: Operation[], from: number): Map<string, Cut> {
    const cuts = new Map<string, Cut>();
    const disk = new Disk(trace.slice(0, from));
    for (let at = from; at <= trace.length; at++) {
      const facts = this.#facts.filter((fact) => fact.at <= at);
      for (const survival of POWER_CUTS) {
        const state = disk.state(survival, String(at));
        const name = `${this.describe(at)}, with ${survival} of the unsynced kept`;
        cuts.set(fingerprint(state), { name, state, facts });
      }
      const next = trace[at];
      if (next) disk.record(next);
    }
    return cuts;
  }

  cuts(): Cut[] {
    return [...this.#cuts.values()];
  }

  async survive({ name, state, facts }: Cut): Promise<void> {
    this.#reset(state, facts);
    // Its trace is not read, but the library spares it the wait for real syncs.
    this.#site.environment = this.#preload.watching(this.#site.directory);
    await this.#recover().catch((error: Error) => {
      // RocksDB cannot tell such a record from a damaged one, and refusing breaks no promise.
      const unclear = state.some((entry) => endsInZeros(entry) && ROCKSDB_LOGS.test(entry.path));
      if (unclear && /ended early:.*Corruption: /s.test(error.message)) return;
      error.message = `after a power cut at ${name}: ${error.message}`;
      throw error;
    });
  }

  syncs(): Sync[] {
    const durable = (trace: Operation[]): string[] => {
      const disk = new Disk([]);
      return trace.flatMap((operation, at) => {
        disk.record(operation);
        const isSeen = this.#facts.some((fact) => fact.at === at + 1);
        return isSeen ? [fingerprint(disk.state("nothing"))] : [];
      });
    };
    const usual = durable(this.#trace).join();
    return this.#points.flatMap((at) => {
      const operation = this.#trace[at] as Operation;
      if (!isSync(operation)) return [];
      const stage = this.#facts.findLast((fact) => fact.at <= at)?.kind ?? "start";
      const covered = durable(this.#without(at)).join() === usual;
      return [{ at, name: `${pathOf(operation)} after ${stage}`, covered }];
    });
  }

  #without(at: number): Operation[] {
    return this.#trace.with(at, { ...(this.#trace[at] as Operation), done: false });
  }

  /** The power cuts that only a program without that sync could suffer, the likeliest to hurt first. */
  cutsWithout({ at }: Sync): Cut[] {
    const cuts = [...this.#cutsOf(this.#without(at), at)]
      .filter(([print, { facts }]) => facts.length > (this.#cuts.get(print)?.facts.length ?? -1))
      .map(([, cut]) => cut);
    // Taking turns among the stages of the scenario, each from just after something was seen.
    return [...Map.groupBy(cuts, ({ facts }) => facts.length).values()]
      .flatMap((stage) => stage.map((cut, turn) => ({ cut, turn })))
      .sort((a, b) => a.turn - b.turn)
      .map(({ cut }) => cut);
  }
}
