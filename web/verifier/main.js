// Verifies whatever the inputs hold, again after every change.

import { button, byId, fill, h } from "../shared/dom.js";
import { counted, messageOf } from "../shared/text.js";
import { Core } from "./core.js";
import { Inputs, SPECS } from "./inputs.js";
import { fetchReceipt, fetchSample, SAMPLES } from "./links.js";
import { Tally } from "./tally.js";
import { inputLink, renderVerdict } from "./verdict.js";

/** How many verdicts are shown at first, and how many more each time that the reader asks. */
const ROWS = 200;

const output = byId("output");
const inputs = new Inputs(refresh);
/** @type {Core | undefined} */
let core;
let linkProblem = "";
let openingLink = true;
let maxRows = ROWS;
let running = false;
let changed = false;

/**
 * @param {string} tone
 * @param {string} title
 * @param {...import("../shared/dom.js").Child} text
 */
function notice(tone, title, ...text) {
  return h("p", { class: `notice ${tone}` }, h("strong", {}, title), " ", ...text);
}

/** @param {Tally} tally */
function noticesOn({ problems, total, usedDisclosures }) {
  const unreadable = SPECS.filter(({ name }) => problems.some(({ input }) => input === name));
  const unused = inputs.held("disclosures").length - usedDisclosures.size;
  return [
    linkProblem !== "" && total === 0 && notice("bad", "Cannot open it.", linkProblem),
    inputs.has("sample") &&
      notice("info", "A sample,", "with its own keys. ", h("a", { href: "?" }, "See the others")),
    inputs.has("site") &&
      notice(
        "info",
        "This site supplied the keys,",
        "so the verdict rests on its word. Compare their ids with the ones that their owners give you.",
      ),
    ...unreadable.map((spec) =>
      notice("bad", "Nothing is checked", "until you correct ", inputLink(spec), "."),
    ),
    total > 0 &&
      unused > 0 &&
      notice(
        "warn",
        `${counted(unused, "disclosure")} not used.`,
        "A receipt takes the first that names it.",
      ),
  ];
}

/**
 * @param {number} failed
 * @param {number} total
 */
function summaryOf(failed, total) {
  if (total === 1) return failed === 0 ? "The receipt verifies" : "The receipt does not verify";
  if (failed === 0) return `All ${total} receipts verify`;
  return `${failed} of ${total} receipts ${failed === 1 ? "does" : "do"} not verify`;
}

/** @param {number} count */
function notShown(count) {
  const showMore = () => {
    maxRows += ROWS;
    refresh();
  };
  return h(
    "p",
    { class: "muted not-shown" },
    `${counted(count, "more receipt")} not shown. Those that do not verify come first. `,
    button("Show more", showMore, { class: "link" }),
  );
}

/**
 * @param {Tally} tally
 * @param {string} [failure] Why the checks could not run.
 */
function show(tally, failure) {
  inputs.show(tally);
  const { total, failed, rows } = tally;
  const summary = summaryOf(failed, total);
  const tone = failed === 0 ? "good" : "bad";
  const several = total > 1;

  byId("notices").replaceChildren(
    ...noticesOn(tally).filter((element) => element !== false),
    ...(failure ? [notice("bad", "The checks could not run:", `${failure}.`)] : []),
  );
  byId("verdicts").replaceChildren(
    ...(several ? [h("h2", { class: `tally ${tone}` }, summary)] : []),
    ...rows.map(({ file, verdict }) => renderVerdict(file, verdict, inputs, several)),
    ...(total > rows.length ? [notShown(total - rows.length)] : []),
  );
  byId("welcome").hidden = inputs.held("receipts").length > 0;
  fill(
    byId("summary"),
    total > 0 && h("a", { href: "#output", class: tone, tabindex: "-1" }, summary),
  );
}

/** @returns {Promise<[Tally, string?]>} */
async function ask() {
  try {
    core ??= new Core();
    return [
      await Tally.of(core, inputs.question(), inputs.held("receipts"), maxRows, () => changed),
    ];
  } catch (error) {
    return [new Tally(), messageOf(error)];
  }
}

/** An answer is shown only if the inputs are still those of its question. */
async function refresh() {
  output.setAttribute("aria-busy", "true");
  changed = true;
  if (running) return;
  running = true;
  while (changed && inputs.reading === 0) {
    changed = false;
    const outcome = await ask();
    if (changed || openingLink) continue;
    show(...outcome);
    output.setAttribute("aria-busy", "false");
  }
  running = false;
}

async function openLink() {
  const query = new URLSearchParams(location.search);
  const [receipt, sample] = [query.get("receipt"), query.get("sample")];
  if (receipt === null && sample === null) return;
  const files = await (receipt !== null ? fetchReceipt(receipt) : fetchSample(sample ?? ""));
  const source = receipt !== null ? "site" : "sample";
  await Promise.all(Object.entries(files).map(([name, list]) => inputs.add(name, list, source)));
}

byId("samples").append(
  ...[...SAMPLES].map(([name, title]) => h("li", {}, h("a", { href: `?sample=${name}` }, title))),
);
refresh();
await openLink().catch((error) => {
  linkProblem = messageOf(error);
});
openingLink = false;
// On a narrow screen, whoever follows a link comes for the verdict and not for the inputs.
document.body.classList.toggle("linked", linkProblem !== "" || inputs.held("receipts").length > 0);
refresh();
