// The page's modules against the C++, which an approver at a terminal relies on.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { payloadOf } from "../../examples/lib/envelope.ts";
import { readReceipt } from "../../examples/lib/receipts.ts";
import { sha256 } from "../../examples/lib/signing.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { inParallel } from "../../examples/lib/wait.ts";
import { begunStatement, readCall } from "../../web/inbox/approval.js";
import { canonical, digest, parseExact } from "../../web/shared/canonical.js";
import { EXPONENTS, formatMoney } from "../../web/shared/money.js";
import { printable } from "../../web/shared/text.js";
import { requestIdIn, withRequests } from "./support/requests.ts";
import { TestSite } from "./support/site.ts";

/** The same stream of choices on every run. */
class Seeded {
  #draws = 0;

  bytes(): Buffer {
    return sha256(`inbox ${this.#draws++}`);
  }

  below(limit: number): number {
    return this.bytes().readUIntBE(0, 6) % limit;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }
}

const KEYS = [
  ...["", "0", "9", "10", "01", "-1", "4294967294", "4294967295", "__proto__", "toJSON"],
  ...["a", "B", "$rest", "é", "\uff5e", "\u{1f600}", "\ud800", 'quo"te', "a:{"],
];
const NUMBERS = ["0", "-0", "1.0", "1E2", "0.10", "1e21", "1e20", "1e-7", "9007199254740991"];

function jsonText(random: Seeded, depth: number): string {
  const several = (item: () => string) => Array.from({ length: random.below(6) }, item);
  switch (random.below(depth > 0 ? 8 : 4)) {
    case 0:
      return random.pick([...NUMBERS, "null", "true", "false"]);
    case 1:
      return JSON.stringify(random.bytes().readDoubleBE());
    case 2:
      return JSON.stringify(random.bytes().toString("utf16le"));
    case 3:
      return JSON.stringify(random.bytes().toString("latin1"));
    case 4:
      return `[${several(() => jsonText(random, depth - 1)).join(" , ")}]`;
    default: {
      const keys = [...new Set(several(() => random.pick(KEYS)))];
      return `{${keys.map((key) => `${JSON.stringify(key)} :${jsonText(random, depth - 1)}`)}}`;
    }
  }
}

async function start(t: TestContext) {
  const site = new TestSite(t);
  const agent = await site.serveStdio(withRequests({ maxPendingPerAgent: 1000 }));
  return {
    site,
    cli: (...args: string[]) => site.cliOrThrow("approvals", ...args, "--config=gateway.json"),
    async ask(args: string | object) {
      const { raw, receiptId } = await agent.call(REFUND, args);
      return { requestId: requestIdIn(raw), receiptId };
    },
  };
}

test("money is written by each currency's own exponent, as the terminal writes it", async (t) => {
  assert.deepEqual(
    ["GBP", "jpy", "KWD", "USD", "HUF", "XYZ", undefined].map((code) => formatMoney(2500, code)),
    [
      ...["£25.00", "¥2,500", "KWD 2.500", "US$25.00", "HUF 25.00"],
      ...['2,500 minor units of "XYZ"', "2,500 minor units"],
    ],
  );
  const random = new Seeded();
  const odd = ["eur", "Kwd", "XAU", "P C", "u\u017fd", "GBP\u200b", undefined];
  const sums = [...EXPONENTS.keys(), ...odd].map((currency) => ({
    currency,
    amount: random.pick([1, 1, -1]) * (1 + random.below(10 ** (1 + random.below(14)))),
  }));
  for (const amount of [0, -1, Number.MAX_SAFE_INTEGER]) sums.push({ currency: "GBP", amount });

  const { cli, ask } = await start(t);
  const asked = await inParallel(sums, 8, ask);
  const rows = (await cli("list")).split("\n");
  for (const [i, { amount, currency }] of sums.entries()) {
    const row = rows.find((line) => line.startsWith(asked[i]?.requestId ?? "?"));
    assert.equal(row?.split('", ')[1], printable(formatMoney(amount, currency)));
  }
});

test("the page escapes just the characters that the terminal does", async (t) => {
  const random = new Seeded();
  const range = (from: number, length: number) => Array.from({ length }, (_, i) => from + i);
  const points = [
    ...range(0, 0x20000),
    ...range(0xe0000, 0x1100),
    ...range(0, 5000).map(() => random.below(0x110000)),
  ];
  const text = points.map((point) => `${String.fromCodePoint(point)},`).join("");
  const { cli, ask } = await start(t);
  const shown = await cli("show", (await ask({ text })).requestId);
  const inTerminal = /"\\u0000,.*"/.exec(shown)?.[0].split(",") ?? [];
  const inPage = printable(canonical(text)).split(",");
  assert.deepEqual(
    inPage.filter((character, i) => character !== inTerminal[i]),
    [],
  );
  assert.equal(printable("a\u200b\u202e\u3164 é"), "a\\u200b\\u202e\\u3164 é");
});

test("the page's digests are those of the gateway and the terminal", async (t) => {
  const random = new Seeded();
  const texts = Array.from({ length: 100 }, (_, i) => `{"i":${i},"v":${jsonText(random, 3)}}`);
  const { site, cli, ask } = await start(t);
  await inParallel(texts, 8, async (text) => {
    const { argsDigest } = readReceipt(site, (await ask(text)).receiptId).request;
    assert.equal(await digest(parseExact(text)), argsDigest, text);
  });

  const { requestId } = await ask(`{"amount":-0,"customer_id":"\\ud800","all":[${texts}]}`);
  await cli("approve", requestId, "--key=keys/approver.key", "--yes");
  const request = JSON.parse(await cli("show", requestId, "--json"));
  const { binding } = await readCall(request);
  assert.ok(binding);
  assert.equal(binding.argsDigest, payloadOf<{ argsDigest: string }>(request.envelope).argsDigest);
  assert.doesNotThrow(() => begunStatement(request.envelope, binding));
});

test("text that parsing would change is refused", () => {
  for (const number of ["9007199254740993", "1e400", "1e-400", "0.10000000000000000001"]) {
    assert.throws(() => parseExact(`{"a":["${number}",${number}]}`), /would be read as/);
  }
  for (const text of ['{"a":1,"a":1}', '[{"a":{"b":1},"\\u0061":2}]', '{"\\\\":1,"\\\\":2}']) {
    assert.throws(() => parseExact(text), /occurs twice/);
  }
  const harmless = '{"a":{"a":"\\"a\\":1e400"},"b":[{"a":1.50},{"a":-0.0e9}]}';
  assert.deepEqual(parseExact(harmless), JSON.parse(harmless));
});
