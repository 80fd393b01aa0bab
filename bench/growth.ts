// Whether ten times the arguments, result, policies or tools cost at most ten times as much.

import { warmUp } from "./calls.ts";
import type { Call } from "./clients.ts";
import { type Figures, inRounds, median, millisecondsFor, QUICK, sized, times } from "./measure.ts";
import { printComparison, printNote } from "./report.ts";
import { SHAPES, type Shape } from "./shapes.ts";
import {
  ALLOWED,
  cpuMilliseconds,
  execute,
  type Gateway,
  LOOKUP,
  openSite,
  POLICY,
  plainCalls,
  startEmbedded,
} from "./subjects.ts";

const FACTOR = 10;

/** Measures at a tenth of `size` and at all of it. Every figure must be linear, or better. */
async function compare(title: string, size: number, measure: (size: number) => Promise<Figures>) {
  const figures = await inRounds({ "a tenth": Math.round(size / FACTOR), all: size }, measure);
  const linear = Object.keys(figures.all).map((label) => [label, { atMost: FACTOR }]);
  printComparison(title, figures, Object.fromEntries(linear));
}

async function costOfCalls(gateway: Gateway, what: string, calls: Call[]): Promise<Figures> {
  const { medianMicros, cpuMicros } = await execute(gateway, calls, 1);
  return {
    [`${what}, µs`]: medianMicros,
    [`${what}, gateway's CPU µs`]: Number(cpuMicros.gateway),
  };
}

async function compareValues(): Promise<void> {
  const gateway = await startEmbedded(openSite());
  await warmUp(gateway);
  const inEachShape = async (extra: (shape: Shape) => object): Promise<Figures> => {
    const figures: Figures = {};
    for (const shape of Object.keys(SHAPES) as Shape[]) {
      const call = { tool: LOOKUP, args: { ...ALLOWED, ...extra(shape) } };
      Object.assign(figures, await costOfCalls(gateway, shape, Array(QUICK ? 2 : 5).fill(call)));
    }
    return figures;
  };
  await compare("Arguments of 1 MiB", 2 ** 20, (bytes) =>
    inEachShape((shape) => ({ value: SHAPES[shape](bytes) })),
  );
  await compare("Results of 1 MiB", 2 ** 20, (bytes) => inEachShape((shape) => ({ shape, bytes })));
  printNote("`text` is one string, `keys` one object, and `records` an array of small objects.");
}

async function measureSite(moreTools: string[], morePolicies: string[]): Promise<Figures> {
  const site = openSite(moreTools);
  site.write("policy.cedar", POLICY + morePolicies.join("\n"));
  const before = performance.now();
  const gateway = await startEmbedded(site);
  await gateway.agent.toolNames();
  const figures: Figures = {
    "start, ms": performance.now() - before,
    "start, gateway's CPU ms": cpuMilliseconds(gateway.agent.child),
  };
  Object.assign(figures, await costOfCalls(gateway, "call", plainCalls(sized(200))));
  if (moreTools.length > 0) {
    const listings: number[] = [];
    while (listings.length < 5)
      listings.push(await millisecondsFor(() => gateway.agent.toolNames()));
    figures["tools/list, µs"] = median(listings) * 1000;
  }
  await gateway.agent.close();
  return figures;
}

function forbidding(action: (index: number) => string): (count: number) => Promise<Figures> {
  const policy = (index: number): string =>
    `forbid (principal, action == Action::"${action(index)}", resource)
when { context.args.customer_id == "blocked_${index}" };`;
  return (count) => measureSite([], times(count, policy));
}

export async function printGrowth(): Promise<void> {
  await compareValues();
  await compare(
    "1,000 policies, all for the tool that is called",
    1000,
    forbidding(() => LOOKUP),
  );
  await compare(
    "1,000 policies, each for another tool",
    1000,
    forbidding((index) => `tool_${index}`),
  );
  await compare("1,000 tools, all named in the grant", 1000, (count) =>
    measureSite(
      times(count, (index) => `tool_${index}`),
      [],
    ),
  );
}
