// An MCP server that does nothing, so that the benchmark measures what stands in front of it.
//
//   node upstream.ts TOOL...

import { serveTools, textResult } from "../examples/lib/bare-server.ts";

const RESULT = textResult({ ok: true });

serveTools(process.argv.slice(2), () => RESULT);
