import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import type { CommandLine } from "./repository.ts";
import { until } from "./wait.ts";

export type Environment = Record<string, string>;

export interface Outcome {
  /** Null if a signal ended the process. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** A running program whose diagnostics are kept, to wait for and to report. */
export class Child {
  readonly process: ChildProcessWithoutNullStreams;
  /** The exit code, once the program has ended and its output has been read. */
  readonly ended: Promise<number | null>;
  stderr = "";
  running = true;

  constructor({ command, args }: CommandLine, cwd: string, env: Environment = {}) {
    this.process = spawn(command, args, { cwd, env: { ...process.env, ...env } });
    this.process.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr += text;
    });
    this.process.on("error", (error) => {
      this.stderr += `${error.message}\n`;
    });
    // A program may end before it reads its input; its exit code tells that story.
    this.process.stdin.on("error", () => {});
    this.ended = new Promise((resolve) => {
      this.process.on("close", (code) => {
        this.running = false;
        resolve(code);
      });
    });
  }

  /** Gives the program all of its input and waits for its end. */
  async finish(input = ""): Promise<Outcome> {
    let stdout = "";
    this.process.stdout.setEncoding("utf8").on("data", (text: string) => {
      stdout += text;
    });
    this.process.stdin.end(input);
    const code = await this.ended;
    return { code, stdout, stderr: this.stderr };
  }

  /** Waits for `pattern` on stderr, and fails if the program ends without it. */
  announces(pattern: RegExp): Promise<RegExpExecArray> {
    return until(`${this.process.spawnfile} prints ${pattern}`, () => {
      const match = pattern.exec(this.stderr);
      if (match || this.running) return match;
      throw new Error(`${this.process.spawnfile} ended early:\n${this.stderr}`);
    });
  }

  stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    this.process.kill(signal);
    return this.ended;
  }

  /** A field of what the kernel says about the running program, such as `State`. */
  status(field: string): string {
    const text = readFileSync(`/proc/${this.process.pid}/status`, "utf8");
    return new RegExp(`^${field}:\\s*(.*)$`, "m").exec(text)?.[1] ?? "";
  }

  /** The most memory that the running program has had resident, its children apart. */
  peakMemoryBytes(): number {
    return Number.parseInt(this.status("VmHWM"), 10) * 1024;
  }
}
