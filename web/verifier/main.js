// Verifies whatever the inputs hold, again after every change.

import { byId, fill, h } from "../shared/dom.js";
import { counted, messageOf } from "../shared/text.js";
import { Core } from "./core.js";
import { Inputs, SPECS } from "./inputs.js";
import { fetchReceipt, fetchSample, SAMPLES } from "./links.js";
import { inputLink, isVerified, renderVerdict } from "./verdict.js";

/** @import { Held } from "./inputs.js" */
/** @import { Answer, Verdict } from "./types.js" */

/** @type {Answer} */
const NO_ANSWER = { keys: [], problems: [], verdicts: [] };

const output = byId("output");
const inputs = new Inputs(refresh);
/** @type {Core | undefined} */
let core;
let linkProblem = "";
let openingLink = true;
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

/** @param {Answer} answer */
function noticesOn({ problems, verdicts }) {
  const unreadable = SPECS.filter(({ name }) => problems.some(({ input }) => input === name));
  const used = verdicts.map((verdict) => ("ok" in verdict ? verdict.disclosure : undefined));
  const unused = inputs.held("disclosures").filter((_, index) => !used.includes(index)).length;
  return [
    linkProblem !== "" && verdicts.length === 0 && notice("bad", "Cannot open it.", linkProblem),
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
    verdicts.length > 0 &&
      unused > 0 &&
      notice(
        "warn",
        `${counted(unused, "disclosure")} not used.`,
        "A receipt takes the first that names it.",
      ),
  ];
}

/**
 * A site could serve one good receipt under another's id.
 * @param {Verdict} verdict
 * @param {Held} file
 * @returns {Verdict}
 */
function heldToItsFile(verdict, file) {
  if (file.problem) return { error: file.problem };
  if (file.source !== "site" || "error" in verdict || !verdict.account) return verdict;
  if (file.name === `${verdict.account.id}.json`) return verdict;
  const name = "file name matches receipt id";
  return { ...verdict, ok: false, checks: [...verdict.checks, { name, outcome: "failed" }] };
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

/**
 * @param {Answer} answer
 * @param {string} [failure] Why the checks could not run.
 */
function show(answer, failure) {
  inputs.show(answer);
  const receipts = inputs
    .held("receipts")
    .flatMap((file, i) => {
      const verdict = answer.verdicts[i];
      return verdict ? [{ file, verdict: heldToItsFile(verdict, file) }] : [];
    })
    .sort((a, b) => Number(isVerified(a.verdict)) - Number(isVerified(b.verdict)));
  const failed = receipts.filter(({ verdict }) => !isVerified(verdict)).length;
  const summary = summaryOf(failed, receipts.length);
  const tone = failed === 0 ? "good" : "bad";
  const several = receipts.length > 1;

  byId("notices").replaceChildren(
    ...noticesOn(answer).filter((element) => element !== false),
    ...(failure ? [notice("bad", "The checks could not run:", `${failure}.`)] : []),
  );
  byId("verdicts").replaceChildren(
    ...(several ? [h("h2", { class: `tally ${tone}` }, summary)] : []),
    ...receipts.map(({ file, verdict }) => renderVerdict(file, verdict, inputs, several)),
  );
  byId("welcome").hidden = inputs.held("receipts").length > 0;
  fill(
    byId("summary"),
    receipts.length > 0 && h("a", { href: "#output", class: tone, tabindex: "-1" }, summary),
  );
}

/** @returns {Promise<[Answer, string?]>} */
async function ask() {
  try {
    core ??= new Core();
    return [await core.ask(inputs.question())];
  } catch (error) {
    return [NO_ANSWER, messageOf(error)];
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
