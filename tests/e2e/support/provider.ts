// A payment provider on a free loopback port. It honours idempotency keys, and notes every
// request before it looks at the key, so that a repeat shows even though it pays nothing.
//
//   POST /payments        pays, under the header Idempotency-Key
//   GET  /payments/<key>  the record of that payment, or 404

import { createServer, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { until } from "../../../examples/lib/wait.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";

export interface Reply {
  status: number;
  body: unknown;
}

export type Fault =
  /** Acts, then closes the connection without a word. */
  | "drop answer"
  /** Closes the connection without acting. */
  | "drop request"
  /** Acts, and answers only after `release`. */
  | "hold answer"
  /** Neither acts nor answers until `release`. */
  | "hold request"
  /** Answers this without acting. */
  | Reply;

interface Arrival {
  key: string;
  headers: IncomingHttpHeaders;
  args: Record<string, unknown>;
  /** Tells connections apart. */
  remotePort: number | undefined;
}

interface PaymentRecord extends Record<string, unknown> {
  idempotencyKey: string;
  status: string;
}

export class Provider {
  /** Every request to pay, in order. */
  readonly payments: Arrival[] = [];
  readonly lookups: Arrival[] = [];
  /** By idempotency key. */
  readonly records = new Map<string, PaymentRecord>();
  /** What befalls each request to pay. */
  fault: (arrival: Arrival) => Fault | undefined = () => undefined;
  /** What befalls each lookup. */
  lookupFault: Fault | undefined;
  #held = Promise.withResolvers<void>();

  /** Serves this provider at one more address, and returns its URL. */
  async listen(workspace: Workspace): Promise<string> {
    const server = createServer(async (request, response) => {
      const reply = await this.#serve(request).catch(() => undefined);
      if (!reply) return void request.socket.destroy();
      response.writeHead(reply.status, { "content-type": "application/json" });
      response.end(JSON.stringify(reply.body));
    });
    // An idle connection that closed just as a payment set out would lose it by chance.
    server.keepAliveTimeout = 0;
    const port = await listenOnLoopback(server);
    workspace.onClose(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${port}`;
  }

  /** Lets `fault` befall the next request to pay, and no other. */
  next(fault: Fault): void {
    const index = this.payments.length;
    this.fault = (arrival) => (arrival === this.payments[index] ? fault : undefined);
  }

  release(): void {
    this.#held.resolve();
    this.#held = Promise.withResolvers();
  }

  async untilPayments(count: number): Promise<void> {
    await until(`${count} payments arrive`, () => this.payments.length >= count);
  }

  /** Gives every record that there is this status. */
  settle(status: string): void {
    for (const record of this.records.values()) record.status = status;
  }

  async #serve(request: IncomingMessage): Promise<Reply | undefined> {
    const { method, url = "", headers, socket } = request;
    const body = Buffer.concat(await request.toArray()).toString();
    const paying = method === "POST";
    const key = String(paying ? headers["idempotency-key"] : url.split("/").at(-1));
    const arrival = { key, headers, args: JSON.parse(body || "{}"), remotePort: socket.remotePort };
    (paying ? this.payments : this.lookups).push(arrival);

    const fault = paying ? this.fault(arrival) : this.lookupFault;
    if (typeof fault === "object") return fault;
    if (fault === "drop request") return undefined;
    if (fault === "hold request") await this.#held.promise;
    if (paying && !this.records.has(key)) {
      this.records.set(key, { ...arrival.args, idempotencyKey: key, status: "processing" });
    }
    if (fault === "drop answer") return undefined;
    if (fault === "hold answer") await this.#held.promise;
    const record = this.records.get(key);
    return record ? { status: 200, body: record } : { status: 404, body: { error: "not found" } };
  }
}
