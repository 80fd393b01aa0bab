// scripted-tools.ts on stdio. It lists NAME.tools.json, notes every message in NAME.jsonl, and
// exits at once while NAME.down exists.
//
//   node scripted-upstream.ts NAME VERSION [ignore | exit]
//
// The last word is what it does about `server/discover`, as some servers of the first era do.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { serveStdio } from "./mcp-server.ts";
import { scriptedTools } from "./scripted-tools.ts";

const [name, version = "", onDiscover] = process.argv.slice(2);

if (existsSync(`${name}.down`)) process.exit(1);

function record(line: string): void {
  appendFileSync(`${name}.jsonl`, `${line}\n`);
  if (onDiscover === "exit" && JSON.parse(line).method === "server/discover") process.exit(1);
}

const toolbox = scriptedTools(() => JSON.parse(readFileSync(`${name}.tools.json`, "utf8")));
serveStdio({ version, toolbox, record }, onDiscover && "server/discover");
