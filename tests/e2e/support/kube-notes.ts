// Follows the commands that the chart's notes give.

import { dirname } from "node:path";
import { programPath } from "../../../examples/lib/repository.ts";
import { KUBE_BIN, kubeEnvironment, outputOf, RELEASE } from "./kube.ts";
import type { Node } from "./kube-node.ts";

/** The lines of the release's notes that are indented, as commands are. */
export async function commandsInNotes({ namespace }: Node): Promise<string> {
  const notes = outputOf(await namespace.helm(["get", "notes", RELEASE]));
  return (notes.match(/^ {2}.*$/gm) ?? []).join("\n");
}

/**
 * Runs commands in bash, and returns what they print. There is no kubelet to forward a port, so
 * each `port-forward` is dropped, and its port on localhost leads to a pod of that Service.
 */
export async function follow(node: Node, commands: string): Promise<string> {
  const forward = /^.* port-forward service\/(\S+) (\d+).*$/gm;
  let script = commands.replace(forward, "");
  let curlSettings = 'noproxy = "*"\n';
  for (const [, service = "", port] of commands.matchAll(forward)) {
    const [pod] = node.endpoints(service, Number(port));
    script = script.replaceAll(`grpc://localhost:${port}`, `grpc://${pod}`);
    curlSettings += `connect-to = localhost:${port}:${pod}\n`;
  }
  const { workspace, namespace } = node;
  workspace.write(".curlrc", curlSettings);
  const shell = workspace.spawn(
    { command: "bash", args: ["-euo", "pipefail", "-c", script] },
    {
      ...kubeEnvironment(namespace.cluster.home),
      PATH: [dirname(programPath("agent-custody")), KUBE_BIN, process.env.PATH].join(":"),
      CURL_HOME: workspace.directory,
      TMPDIR: workspace.directory,
    },
  );
  return outputOf(await shell.finish());
}

interface ToolResult {
  isError?: boolean;
  content: [{ text: string }];
  _meta: {
    "agent-custody/receipt": string;
    "agent-custody/approval-request"?: { status: string };
  };
}

/** The results that the notes' `call` printed, through jq. */
export function resultsIn(output: string): ToolResult[] {
  return (output.match(/^\{$.*?^\}$/gms) ?? []).map((text) => JSON.parse(text));
}
