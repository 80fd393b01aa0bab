// One receipt's verdict: the picture, the call, the checks and the notes.

import { button, h, untrusted } from "../shared/dom.js";
import { counted } from "../shared/text.js";
import { icon } from "./icons.js";
import { reveal, SPECS } from "./inputs.js";
import { isVerified } from "./tally.js";
import { renderTimeline, time } from "./timeline.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Held } from "./files.js" */
/** @import { Inputs, Spec } from "./inputs.js" */
/** @import { Account, Check, Field, Report, Verdict } from "./types.js" */

const TONES = { proven: "good", committed: "warn", failed: "bad" };

/** A receipt of a refusal verifies too, so the verdict always comes with one of these. */
const OUTCOMES = new Map([
  ["executed", "ran"],
  ["failed", "ran, and reported a failure"],
  ["error", "was sent, and ended in an error"],
  ["denied", "was denied, and did not run"],
  ["withheld", "was held back, and did not run"],
]);

/** The input without which a check cannot pass. */
const NEEDS = new Map([
  ["receipt signature (issuer key)", "issuerKeys"],
  ["delegation signature (principal key)", "principalKeys"],
  ["approval signatures (human keys)", "approvalKeys"],
  ["tree head signature", "logKeys"],
]);

/** More than this of one value would stall the page until someone asks for it. */
const SHOWN_CHARACTERS = 2000;

/** @type {WeakSet<Held>} Those of several receipts that the reader has unfolded. */
const unfolded = new WeakSet();

/** @param {Spec} spec */
export function inputLink({ name, label }) {
  return button(label, () => reveal(name), { class: "link" });
}

/**
 * A note names the CLI's flags. Here they are inputs.
 * @param {string} note
 */
function withInputLinks(note) {
  return note.split(/(--[a-z-]+)/).map((part) => {
    const spec = part !== "" && SPECS.find(({ flag }) => flag === part);
    return spec ? inputLink(spec) : untrusted(part);
  });
}

/** @param {string} json */
function lines(json) {
  return json.split("\n").map((line) => h("div", {}, untrusted(line)));
}

/** @param {string} json */
function renderJson(json) {
  const block = h("div", { class: "mono" }, ...lines(json.slice(0, SHOWN_CHARACTERS)));
  if (json.length > SHOWN_CHARACTERS) {
    const showAll = () => {
      block.replaceChildren();
      for (const line of lines(json)) block.append(line);
    };
    block.append(button(`Show all ${json.length} characters`, showAll, { class: "link" }));
  }
  return block;
}

/** @param {Field} field */
function renderValue({ state, json }) {
  return h(
    "div",
    { class: "value", "data-state": state },
    json !== undefined && renderJson(json),
    state === "restored" && h("span", { class: "badge info" }, "restored"),
    state === "withheld" && h("span", { class: "badge warn" }, "withheld"),
    state === "mismatch" && h("span", { class: "badge bad" }, "does not open"),
  );
}

/**
 * @param {[Child, Child][]} rows
 * @param {string} kind
 */
function table(rows, kind) {
  const list = h("dl", { class: kind });
  for (const [term, value] of rows) list.append(h("dt", {}, term), h("dd", {}, value));
  return list;
}

/** @param {Field[]} fields */
function renderFields(fields) {
  const [first] = fields;
  if (!first) return h("span", { class: "muted" }, "none");
  if (fields.length === 1 && first.name === "") return renderValue(first);
  /** @param {Field} field */
  const nameOf = ({ name, json }) =>
    name === "$rest" && json === undefined ? h("em", {}, "other fields") : untrusted(name);
  return table(
    fields.map((field) => [nameOf(field), renderValue(field)]),
    "fields",
  );
}

/** @param {Account} account */
function renderCall(account) {
  const { decision, enforced, operation } = account;
  /** @type {[Child, Child][]} */
  const rows = [
    ["Receipt", h("code", {}, untrusted(account.id))],
    ["Principal", h("code", {}, untrusted(account.principal || "(none)"))],
    ["Agent", h("code", {}, untrusted(account.agent))],
    ["Arguments", renderFields(account.args)],
  ];
  for (const { name, fields } of account.facts) {
    rows.push([h("span", {}, "Fact ", untrusted(name)), renderFields(fields)]);
  }
  const policy = enforced ? decision || "none evaluated" : `${decision}, but not enforced`;
  rows.push(["Policy", untrusted(policy)]);
  if (operation) rows.push(["Payment", untrusted(operation)]);
  const ending = { Reason: account.reason, Error: account.error, Result: account.result };
  for (const [term, fields] of Object.entries(ending)) {
    if (fields.length > 0) rows.push([term, renderFields(fields)]);
  }
  return table(rows, "call");
}

/** @param {Check[]} checks */
function renderChecks(checks) {
  const items = checks.map(({ name, outcome, detail }) =>
    h(
      "li",
      { class: TONES[outcome] },
      h("span", { class: "outcome" }, icon(outcome), outcome),
      h(
        "span",
        {},
        h("span", { class: "check-name" }, untrusted(name)),
        detail && h("span", { class: "detail muted" }, untrusted(detail)),
      ),
    ),
  );
  return h("ul", { class: "checks" }, ...items);
}

/**
 * @param {Check[]} failed
 * @param {Inputs} inputs
 */
function missingKeys(failed, inputs) {
  const wanted = failed.map(({ name }) => NEEDS.get(name));
  return SPECS.filter(({ name }) => wanted.includes(name) && inputs.held(name).length === 0).map(
    (spec) => h("p", {}, "You have given no ", inputLink(spec), "."),
  );
}

/**
 * @param {string} title
 * @param {...Child} children
 */
function section(title, ...children) {
  return h("section", {}, h("h3", {}, title), ...children);
}

/**
 * Draws its content when first unfolded.
 * @param {HTMLDetailsElement} details
 * @param {() => Child[]} content
 */
function lazily(details, content) {
  const draw = () => {
    if (details.open && details.children.length === 1) details.append(h("div", {}, ...content()));
  };
  details.addEventListener("toggle", draw);
  draw();
  return details;
}

/** @param {Check[]} checks */
function countsOf(checks) {
  return Object.keys(TONES)
    .map((outcome) => [checks.filter((check) => check.outcome === outcome).length, outcome])
    .filter(([count]) => count !== 0)
    .map((words) => words.join(" "))
    .join(", ");
}

/**
 * @param {Report} report
 * @param {Inputs} inputs
 * @returns {Child[]}
 */
function renderReport({ ok, checks, notes, account }, inputs) {
  const failed = checks.filter(({ outcome }) => outcome === "failed");
  const failures =
    !ok && section("What failed", renderChecks(failed), ...missingKeys(failed, inputs));
  const all = h(
    "details",
    { class: "all-checks" },
    h("summary", {}, h("h3", {}, counted(checks.length, "check")), ` ${countsOf(checks)}`),
    renderChecks(checks),
  );
  if (!account) {
    const why = "Its content is not shown, as it is not a sound receipt from an issuer you trust.";
    return [failures, h("p", { class: "muted" }, why), all];
  }
  const restored = account.withheld.filter(({ state }) => state === "restored").length;
  return [
    failures,
    account.issuer !== "gateway" &&
      h(
        "p",
        { class: "notice warn" },
        h("strong", {}, "Self-reported."),
        " This is the agent's own account. No gateway saw the call.",
      ),
    section(
      ok ? "Who signed what" : "Who it says signed what",
      renderTimeline(account, checks, inputs.keyNames),
    ),
    section(ok ? "The call" : "The call that it claims", renderCall(account)),
    notes.length > 0 &&
      section(
        "Notes",
        h("ul", { class: "notes" }, ...notes.map((note) => h("li", {}, ...withInputLinks(note)))),
      ),
    all,
    account.withheld.length > 0 &&
      h(
        "details",
        { class: "withheld" },
        h(
          "summary",
          {},
          h("h3", {}, counted(account.withheld.length, "withheld value")),
          ` ${restored} restored`,
        ),
        renderFields(account.withheld),
      ),
    lazily(h("details", {}, h("summary", {}, h("h3", {}, "The statement as signed"))), () => [
      renderJson(account.statement),
    ]),
  ];
}

/**
 * @param {Verdict} verdict
 * @returns {Child[]}
 */
function gistOf(verdict) {
  if ("error" in verdict) return ["This file cannot be read as a receipt."];
  const { ok, checks, account } = verdict;
  if (!ok || !account) {
    return [
      `${counted(checks.filter(({ outcome }) => outcome === "failed").length, "check")} failed.`,
    ];
  }
  const outcome = OUTCOMES.get(account.status) ?? "has an unknown outcome";
  const committed = checks.filter(({ outcome }) => outcome === "committed").length;
  return [
    h("code", {}, untrusted(account.tool)),
    ` ${outcome}. `,
    account.issuer !== "gateway" && h("span", { class: "badge warn" }, "self-reported"),
    committed > 0 &&
      h("span", { class: "badge warn" }, `${counted(committed, "check")} only committed`),
  ];
}

/**
 * @param {Held} file
 * @param {Verdict} verdict
 * @param {Inputs} inputs
 * @param {boolean} several Whether it is one of several, which start folded.
 */
export function renderVerdict(file, verdict, inputs, several) {
  const ok = isVerified(verdict);
  const when = "ok" in verdict && verdict.ok && verdict.account?.time;
  const head = h(
    several ? "summary" : "header",
    { class: `verdict ${ok ? "good" : "bad"}` },
    h("span", { class: "seal" }, icon(ok ? "proven" : "failed")),
    h("h2", {}, ok ? "Verified" : "Not verified"),
    h("span", { class: "gist" }, ...gistOf(verdict)),
    h("span", { class: "origin muted" }, untrusted(file.name), when && time(when)),
  );
  /** @returns {Child[]} */
  const body = () => [
    ...("error" in verdict ? renderError(file, verdict.error) : renderReport(verdict, inputs)),
    several &&
      h(
        "p",
        {},
        button("Remove this file", () => inputs.remove("receipts", file), { class: "link" }),
      ),
  ];
  if (!several) return h("article", { class: "receipt" }, head, h("div", {}, ...body()));
  const details = h("details", { class: "receipt", open: unfolded.has(file) }, head);
  details.addEventListener("toggle", () => unfolded[details.open ? "add" : "delete"](file));
  return lazily(details, body);
}

/**
 * @param {Held} file
 * @param {string} error
 * @returns {Child[]}
 */
function renderError({ name }, error) {
  return [
    h("p", { class: "error" }, untrusted(error)),
    /\.(pub|pem)$/.test(name) && h("p", {}, "If it is a key, drop it on the input for its role."),
  ];
}
