// A loopback proxy to the test's PostgreSQL that makes a commit ambiguous: the server commits,
// and its client never hears so.

import { connect, createServer, type Socket } from "node:net";
import type { Database } from "../../../examples/lib/postgres.ts";
import type { Workspace } from "../../../examples/lib/workspace.ts";
import { listenOnLoopback } from "./loopback.ts";

interface CommitDropper {
  /** The database's URL, by way of the proxy. */
  url: string;
  /**
   * Cuts every connection as soon as another session finds the SQL `condition` true. Until then
   * each answer waits for that check, so the answer to the commit that made it true is lost.
   */
  dropOnce(condition: string): Promise<void>;
}

export async function startCommitDropper(
  workspace: Workspace,
  database: Database,
): Promise<CommitDropper> {
  const sockets = new Set<Socket>();
  let trap: { condition: string; sprung: () => void } | undefined;
  const cutAll = () => {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };

  async function relayAnswers(server: Socket, client: Socket): Promise<void> {
    for await (const answer of server) {
      const armed = trap;
      if (armed && (await database.sql(`SELECT ${armed.condition}`)) === "t" && trap === armed) {
        trap = undefined;
        cutAll();
        armed.sprung();
      }
      client.write(answer);
    }
  }

  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect(`${database.server.directory}/.s.PGSQL.5432`);
    sockets.add(client).add(server);
    client.on("error", () => {}).pipe(server);
    relayAnswers(server, client)
      .catch(() => {})
      .finally(() => client.destroy());
  });
  const port = await listenOnLoopback(proxy);
  workspace.onClose(() => {
    cutAll();
    proxy.close();
  });
  return {
    url: database.url.replace(/host=.*/, `host=127.0.0.1&port=${port}&sslmode=disable`),
    dropOnce: (condition) =>
      new Promise((sprung) => {
        trap = { condition, sprung };
      }),
  };
}
