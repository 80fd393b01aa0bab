// The tests' MCP server. It notes each call in a file before it acts, so that a test can tell
// exactly what the gateway forwarded.
//
//   node upstream.ts CALLS_FILE TOOL...
//
// A call with the argument `waitFor` is answered only once that file exists.

import { appendFileSync, existsSync } from "node:fs";
import { serveTools, textResult } from "../../../examples/lib/bare-server.ts";
import { until } from "../../../examples/lib/wait.ts";

const [callsFile = "", ...tools] = process.argv.slice(2);

serveTools(tools, async ({ name, arguments: args }, line) => {
  appendFileSync(callsFile, `${line}\n`);
  const { waitFor } = args;
  if (typeof waitFor === "string") await until(`${waitFor} exists`, () => existsSync(waitFor));
  switch (name) {
    case "verbatim":
      return String(args.result);
    case "inflate":
      return textResult("x".repeat(Number(args.bytes)));
    case "environment":
      return textResult(process.env);
    case "lookup":
      return args.id === "missing"
        ? textResult("no such record", { isError: true })
        : textResult({ id: args.id, verified: args.id !== "stranger", closedAt: null });
    case "throw":
      throw new Error(String(args.message ?? "the tool broke"));
    case "exit":
      return process.exit(1);
    default:
      return textResult(args);
  }
});
