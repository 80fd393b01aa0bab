// A site whose programs run under a cap on memory, besides the cap on time that every site has.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { TestContext } from "node:test";
import type { Child, Environment } from "../../../examples/lib/child.ts";
import { type CommandLine, programPath } from "../../../examples/lib/repository.ts";
import { TestSite } from "./site.ts";

export const MIB = 2 ** 20;

/** A sanitizer's own bookkeeping takes many times what the program does. */
const SANITIZED = /__[at]san_init/.test(readFileSync(programPath("agent-custody"), "latin1"));

/** Kills any of our programs that has more than `capMib` resident, and then fails the test. */
export class CappedSite extends TestSite {
  readonly #cap: number;
  readonly #peaks = new Map<string, number>();

  constructor(t: TestContext, capMib = 512) {
    super(t);
    this.#cap = capMib * MIB * (SANITIZED ? 10 : 1);
    t.after(() => {
      const peak = Math.max(0, ...this.#peaks.values());
      t.diagnostic(`peak memory ${Math.round(peak / MIB)} MiB`);
      for (const [name, bytes] of this.#peaks) {
        assert.ok(bytes <= this.#cap, `${name} went over the cap of ${capMib} MiB`);
      }
    });
  }

  override spawn(command: CommandLine, env?: Environment): Child {
    const child = super.spawn(command, env);
    // A shell that sets a limit executes the program in its place.
    const words = command.command === "sh" ? command.args : [command.command];
    const program = words.find((word) => dirname(word) === dirname(programPath("agent-custody")));
    if (program) {
      const timer = setInterval(() => this.#measure(basename(program), child), 20);
      child.process.on("exit", () => clearInterval(timer));
    }
    return child;
  }

  #measure(name: string, child: Child): void {
    // A program that has just ended has no figure.
    const bytes = child.peakMemoryBytes() || 0;
    this.#peaks.set(name, Math.max(bytes, this.#peaks.get(name) ?? 0));
    if (bytes > this.#cap) child.process.kill("SIGKILL");
  }
}
