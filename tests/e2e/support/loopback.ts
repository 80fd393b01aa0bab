import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";

/** Starts `server` on a free port of 127.0.0.1, and returns the port. The caller closes it. */
export async function listenOnLoopback(server: Server, backlog?: number): Promise<number> {
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog }), "listening");
  return (server.address() as AddressInfo).port;
}
