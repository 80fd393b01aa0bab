// gRPC's standard health and reflection services, and Prometheus text. The few protobuf
// messages involved are simple enough to encode by hand.

import { once } from "node:events";
import type { ServiceError } from "@grpc/grpc-js";
import type { RpcClient } from "../../../examples/lib/rpc.ts";
import type { Service } from "../../../examples/lib/service.ts";
import { until } from "../../../examples/lib/wait.ts";

const asIs = (bytes: Buffer) => bytes;

function stringField(number: number, text: string): Buffer {
  return Buffer.concat([Uint8Array.of((number << 3) | 2, text.length), Buffer.from(text)]);
}

export async function health(rpc: RpcClient, service = ""): Promise<string | undefined> {
  const response = await rpc.send(
    { path: "/grpc.health.v1.Health/Check", requestSerialize: asIs, responseDeserialize: asIs },
    stringField(1, service),
  );
  return ["UNKNOWN", "SERVING", "NOT_SERVING"][response[1] ?? 0];
}

/** The HTTP status of a probe. */
export async function probe({ metricsUrl }: Service, path: "/readyz" | "/livez"): Promise<number> {
  const response = await fetch(new URL(path, metricsUrl));
  await response.arrayBuffer();
  return response.status;
}

export async function untilProbe(service: Service, path: "/readyz" | "/livez", status: number) {
  await until(`${path} gives ${status}`, async () => (await probe(service, path)) === status);
}

interface Diagnostic {
  time: string;
  level: string;
  message: string;
  receiptId?: string;
}

/** What a service has said so far. Throws if a line is neither JSON nor an announcement. */
export function diagnostics({ child }: Pick<Service, "child">): Diagnostic[] {
  return child.stderr
    .split("\n")
    .slice(0, -1)
    .filter((line) => !/^[\w -]+: listening on /.test(line))
    .map((line) => JSON.parse(line));
}

/** The reason in a failed RPC's google.rpc.ErrorInfo, which its domain follows. */
export function errorReason({ metadata }: ServiceError): string | undefined {
  const details = metadata.get("grpc-status-details-bin")[0]?.toString("latin1") ?? "";
  return /google\.rpc\.ErrorInfo.*?([A-Z][A-Z_]+)..agent-custody/s.exec(details)?.[1];
}

/** Returns the encoded response, in which names appear as plain text. */
async function reflect(rpc: RpcClient, request: Buffer): Promise<string> {
  const path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
  const stream = rpc.channel.makeBidiStreamRequest(path, asIs, asIs);
  stream.end(request);
  const [[response]] = await Promise.all([once(stream, "data"), once(stream, "end")]);
  return response.toString("latin1");
}

export function listServices(rpc: RpcClient): Promise<string> {
  return reflect(rpc, stringField(7, "*"));
}

export function fileContaining(rpc: RpcClient, symbol: string): Promise<string> {
  return reflect(rpc, stringField(4, symbol));
}

/** The sum of the samples of `name` that have all of `labels`, or undefined if there is none. */
export async function metric(
  { metricsUrl }: Pick<Service, "metricsUrl">,
  name: string,
  labels: Record<string, string> = {},
): Promise<number | undefined> {
  const text = await (await fetch(metricsUrl)).text();
  const values = text
    .split("\n")
    .filter((line) => line.split(/[{ ]/)[0] === name)
    .filter((line) => Object.entries(labels).every(([key, v]) => line.includes(`${key}="${v}"`)))
    .map((line) => Number(line.split(" ").at(-1)));
  return values.length > 0 ? values.reduce((sum, value) => sum + value) : undefined;
}
