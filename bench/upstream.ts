// An MCP server that does nothing, so that the benchmark measures what stands in front of it.
// A call with the argument `bytes` gets that much text.
//
//   node upstream.ts TOOL...

import { serveTools, textResult } from "../examples/lib/bare-server.ts";
import { filler } from "./measure.ts";

const results = new Map<unknown, string>([[undefined, textResult({ ok: true })]]);

serveTools(process.argv.slice(2), ({ arguments: { bytes } }) => {
  const result = results.get(bytes) ?? textResult(filler(Number(bytes)));
  results.set(bytes, result);
  return result;
});
