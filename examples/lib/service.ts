import type { ChannelCredentials } from "@grpc/grpc-js";
import type { Child, Environment } from "./child.ts";
import { programPath, type ServiceName } from "./repository.ts";
import { RpcClient } from "./rpc.ts";
import type { Workspace } from "./workspace.ts";

export interface Service {
  child: Child;
  /** HOST:PORT of its gRPC API. */
  address: string;
  /** The same, as gateway.json spells it. */
  url: string;
  metricsUrl: string;
  rpc: RpcClient;
}

export interface ServiceOptions {
  env?: Environment;
  /** What `rpc` connects with, if the service is given TLS flags. */
  tls?: ChannelCredentials;
}

/** Starts a service on free loopback ports, and returns once it listens. */
export async function startService(
  workspace: Workspace,
  name: ServiceName,
  args: string[],
  { env, tls }: ServiceOptions = {},
): Promise<Service> {
  const child = workspace.spawn(
    { command: programPath(name), args: [...args, "--listen", "127.0.0.1:0"] },
    env,
  );
  child.process.stdout.resume();
  const [, address = "", metricsUrl = ""] = await child.announces(
    /listening on grpc:\/\/(\S+) metrics=(\S+)\n/,
  );
  const rpc = new RpcClient(address, tls);
  workspace.onClose(() => rpc.channel.close());
  return { child, address, url: `grpc://${address}`, metricsUrl, rpc };
}
