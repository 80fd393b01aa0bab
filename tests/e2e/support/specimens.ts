// One honest receipt of each kind, from a real gateway.

import type { TestContext } from "node:test";
import { AGENT } from "../../../examples/lib/deployment.ts";
import { payloadOf } from "../../../examples/lib/envelope.ts";
import { type Bundle, readBundle, receiptFile } from "../../../examples/lib/receipts.ts";
import { Key, type Window } from "../../../examples/lib/signing.ts";
import { REFUND, type Site } from "../../../examples/lib/site.ts";
import { CAPTURE_ENV, capturing, type Tree, WITH_CAPTURE_KEY } from "./capture.ts";
import { Draft, Issuer } from "./issuer.ts";
import { PaymentSite, payment } from "./payments.ts";
import { ARGS, TestSite } from "./site.ts";

interface Specimen {
  bundle: Bundle;
  disclosure?: Buffer;
}

/** Receipts by kind, and the site whose keys they are under. */
export interface Specimens {
  site: Site;
  kinds: Record<string, Specimen>;
}

const RECORD = {
  name: "record",
  tool: "lookup",
  args: { id: "$args.customer_id" },
  forTools: ["echo"],
};

/** Leaves the upstream's key in keys/upstream.pub. */
export async function callSpecimens(t: TestContext): Promise<Specimens> {
  const site = new TestSite(t);
  const call = async (config: Tree, tool: string, approval?: object): Promise<string> => {
    const agent = await site.serveStdio(config, CAPTURE_ENV);
    const { receiptId } = await agent.call(tool, ARGS, approval);
    await agent.close();
    return receiptId;
  };
  const specimen = (id: string): Specimen => ({ bundle: readBundle(site, id) });

  const plain = specimen(await call({ facts: [RECORD] }, "echo"));
  const denied = specimen(await call({}, REFUND, site.approve({ ...ARGS, amount: 1 })));
  const approved = specimen(await call({}, REFUND, site.approve(ARGS)));

  const rule = capturing({ [REFUND]: { args: { mode: "encrypted", clear: ["currency"] } } });
  const hidden = await call({ ...rule, precommit: undefined }, REFUND, site.approve(ARGS));
  const flags = ["--issuer-key=keys/gateway.pub", WITH_CAPTURE_KEY, "--out=disclosure.json"];
  await site.cliWith(CAPTURE_ENV, "reveal", receiptFile(hidden), ...flags);
  const disclosure = Buffer.from(site.read("disclosure.json"));

  const [planner, upstream] = [new Key(), new Key()];
  const parent = site.signGrant({ agent: "planner", agentKey: planner.publicPem });
  const { issuedAt, expiresAt } = payloadOf<Window>(parent);
  site.write("chain.json", site.signGrant({ agent: AGENT, parent, issuedAt, expiresAt }, planner));
  const delegated = specimen(await call({ grantFile: "chain.json" }, "echo"));

  // The tests' upstream signs nothing, so its evidence is added to a real receipt.
  site.writeKey("upstream", upstream);
  const issuer = new Issuer(site);
  const vouched = (add: (draft: Draft) => Draft): Specimen => {
    const { predicate } = payloadOf<{ predicate: Tree }>(plain.bundle.envelope);
    const draft = add(new Draft({ ...predicate, facts: {} }));
    return { bundle: issuer.log(issuer.sign(draft.statement())) };
  };
  const kinds = {
    plain,
    denied,
    approved,
    private: specimen(hidden),
    disclosed: { ...specimen(hidden), disclosure },
    delegated,
    signed: vouched((draft) => draft.attestedBy(upstream)),
    delivered: vouched((draft) => draft.delivered("stripe-webhook", { id: "cust_123" }, "id")),
  };
  return { site, kinds };
}

export async function paymentSpecimens(t: TestContext): Promise<Specimens> {
  const site = await PaymentSite.open(t);
  const refund = payment();
  const paid = await (await site.serve()).pay(refund);
  site.provider.settle("succeeded");
  const settled = site.receiptOf(await site.reconcile(refund));
  site.writeKey("upstream", new Key());
  const kinds = {
    payment: { bundle: readBundle(site, paid.receiptId) },
    reconciliation: { bundle: readBundle(site, settled.receiptId) },
  };
  return { site, kinds };
}
