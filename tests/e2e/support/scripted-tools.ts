// Tools that do what their arguments say, whatever their names.

import { spawn } from "node:child_process";
import { textResult } from "../../../examples/lib/bare-server.ts";
import { type Exchange, LIST_CHANGED, RpcError, type Toolbox } from "./mcp-server.ts";

const PAGE_SIZE = 2;

/** The arguments that mean something. A call with none of them gets its arguments back. */
interface Script {
  /** Reports this many steps of progress. */
  steps?: number;
  /** Waits for a call with `release`. */
  hold?: boolean;
  release?: boolean;
  /** Says that the tool list has changed. */
  announce?: boolean;
  /** Says so again in the middle of answering the next `tools/list`. */
  interrupt?: boolean;
  /** On stdio, first writes this line. */
  print?: string;
  die?: boolean;
  /** First starts a process that holds its standard streams for as long as this file exists. */
  heir?: string;
  error?: { code: number; data?: object };
  /** The exact text of the result. */
  result?: string;
  /** Answers with this much text. */
  bytes?: number;
  /** Asks for a name, until it has one. Then answers with all that it was sent. */
  ask?: boolean;
}

export const ASKED = {
  resultType: "input_required",
  requestState: "the upstream's own state",
  inputRequests: {
    who: {
      method: "elicitation/create",
      params: {
        message: "Whose is it?",
        requestedSchema: { type: "object", properties: { name: { type: "string" } } },
      },
    },
  },
};

/** Lists what `definitions` returns at the time, two to a page. */
export function scriptedTools(definitions: () => object[]): Toolbox {
  let held = Promise.withResolvers<void>();
  let interrupting = false;
  return {
    list({ params, notify }: Exchange) {
      if (interrupting) notify(LIST_CHANGED);
      interrupting = false;
      const tools = definitions();
      const start = Number(params.cursor ?? 0);
      const end = start + PAGE_SIZE;
      return {
        tools: tools.slice(start, end),
        nextCursor: end < tools.length ? String(end) : undefined,
      };
    },

    async call({ params, progress, toolsChanged, die }: Exchange) {
      const script: Script = params.arguments ?? {};
      const { steps = 0, error } = script;
      for (let step = 1; step <= steps; step++) progress(step, steps);
      if (script.hold) await held.promise;
      if (script.release) {
        held.resolve();
        held = Promise.withResolvers();
      }
      if (script.interrupt) interrupting = true;
      if (script.announce) toolsChanged();
      if (script.print) console.log(script.print);
      if (script.heir) {
        const wait = 'while [ -e "$0" ]; do sleep 0.1; done';
        spawn("sh", ["-c", wait, script.heir], { stdio: "inherit" });
      }
      if (script.die) die();
      if (error) throw new RpcError(error.code, "as scripted", error.data);
      if (script.ask) return params.inputResponses?.who ? textResult(params) : ASKED;
      if (script.bytes) return textResult("x".repeat(script.bytes));
      return script.result ?? textResult(script);
    },
  };
}
