// Loopback stand-ins for the network between a gateway and a service that the test started.

import { connect, createServer, type Socket } from "node:net";
import { promisify } from "node:util";
import {
  type handleUnaryCall,
  Server,
  ServerCredentials,
  type ServiceDefinition,
} from "@grpc/grpc-js";
import { serviceDefinition } from "../../../examples/lib/rpc.ts";
import type { Service } from "../../../examples/lib/service.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";

export interface Relay {
  url: string;
  port: number;
  /** Cuts every connection. New ones go to `service`, or are dropped if there is none. */
  pointAt(service: Service | undefined): void;
}

/** An address that outlives the service behind it, as a service on port 0 cannot keep its own. */
export async function startRelay(workspace: Workspace, initial?: Service): Promise<Relay> {
  let target = initial;
  const sockets = new Set<Socket>();
  const server = createServer((inbound) => {
    if (!target) return void inbound.destroy();
    const outbound = connect(Number(new URL(target.url).port), "127.0.0.1");
    for (const [from, to] of [
      [inbound, outbound],
      [outbound, inbound],
    ] as const) {
      sockets.add(from.setNoDelay());
      from.on("error", () => to.destroy()).on("close", () => to.destroy());
      from.pipe(to);
    }
  });
  const port = await listenOnLoopback(server);
  const pointAt = (service: Service | undefined) => {
    target = service;
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };
  workspace.onClose(() => {
    pointAt(undefined);
    server.close();
  });
  return { url: `grpc://127.0.0.1:${port}`, port, pointAt };
}

/** Decides one RPC's fate. `forward` passes it on; a rejection becomes the RPC's failure. */
export type Meddler = (method: string, forward: () => Promise<object>) => Promise<object>;

/** Serves `service`'s API with `meddle` in the middle, and returns the URL. */
export async function startMeddler(
  workspace: Workspace,
  api: "ApprovalsService" | "OperationsService" | "TranslogService",
  service: Service,
  meddle: Meddler,
): Promise<string> {
  const definition = serviceDefinition(api);
  const handlers: Record<string, handleUnaryCall<object, object>> = {};
  for (const [name, method] of Object.entries(definition)) {
    handlers[name] = ({ request }, reply) => {
      meddle(name, () => service.rpc.send(method, request)).then(
        (response) => reply(null, response),
        reply,
      );
    };
  }
  const server = new Server();
  server.addService(definition as ServiceDefinition, handlers);
  const bind = promisify(server.bindAsync.bind(server));
  const port = await bind("127.0.0.1:0", ServerCredentials.createInsecure());
  workspace.onClose(() => server.forceShutdown());
  return `grpc://127.0.0.1:${port}`;
}

/** An answer that never comes. */
export function silence(): Promise<never> {
  return new Promise(() => {});
}
