import { createInterface } from "node:readline";
import type { Child } from "./child.ts";
import { LEGACY, McpAgent, notificationText, type Reply, type Request } from "./mcp-agent.ts";

export type { Reply };

export class StdioAgent extends McpAgent {
  readonly child: Child;
  /** Of two requests with one id, the later is taken to be answered first. */
  readonly #waiting = new Map<Reply["id"], PromiseWithResolvers<Reply>[]>();

  private constructor(child: Child, version: string) {
    super(version);
    this.child = child;
    createInterface({ input: child.process.stdout }).on("line", (raw) => this.#receive(raw));
    child.ended.then(() => this.#failWaiting());
  }

  #receive(raw: string): void {
    const message = JSON.parse(raw);
    if (message.method) return void this.notifications.push(message);
    const id = message.id ?? null;
    const waiting = this.#waiting.get(id);
    waiting?.pop()?.resolve({ ...message, id, raw });
    if (waiting?.length === 0) this.#waiting.delete(id);
  }

  #failWaiting(): void {
    for (const { reject } of [...this.#waiting.values()].flat()) {
      reject(new Error(`the server ended without answering:\n${this.child.stderr}`));
    }
  }

  static async connect(child: Child, version: string = LEGACY): Promise<StdioAgent> {
    const agent = new StdioAgent(child, version);
    await agent.handshake();
    return agent;
  }

  /** Sends any line, and waits for the reply that carries `id`. */
  exchange(id: Reply["id"], line: string): Promise<Reply> {
    const reply = Promise.withResolvers<Reply>();
    this.#waiting.set(id, [...(this.#waiting.get(id) ?? []), reply]);
    if (this.child.running) this.child.process.stdin.write(`${line}\n`);
    else this.#failWaiting();
    return reply.promise;
  }

  protected send({ id, text }: Request): Promise<Reply> {
    return this.exchange(typeof id === "bigint" ? Number(id) : id, text);
  }

  async notify(method: string, params?: object): Promise<void> {
    this.child.process.stdin.write(`${notificationText(method, params)}\n`);
  }

  async listen(): Promise<void> {
    if (this.modern) await this.subscribe();
  }

  /** Hangs up as an MCP client does, and returns the server's exit code. */
  close(): Promise<number | null> {
    this.child.process.stdin.end();
    return this.child.ended;
  }
}
