// The pieces of the page, as functions of what they show. main.js decides when they may change.

import { canonical, members } from "../shared/canonical.js";
import { button, download, h, untrusted } from "../shared/dom.js";
import { formatMoney } from "../shared/money.js";
import { counted, duration, localTime, shortKeyid } from "../shared/text.js";
import { argumentFor } from "./approval.js";

/** @typedef {import("./api.js").Approver} Approver */
/** @typedef {import("./api.js").Detail} Detail */
/** @typedef {import("./api.js").Run} Run */
/** @typedef {import("./api.js").Summary} Summary */
/** @typedef {import("./approval.js").Call} Call */
/** @typedef {import("../shared/canonical.js").Json} Json */
/** @typedef {import("../shared/dom.js").Child} Child */
/** @typedef {"info" | "good" | "warn" | "bad" | ""} Tone */

/** @type {Record<Run["status"], { tone: Tone, label: string, text: string }>} */
const RUNS = {
  executed: { tone: "good", label: "Ran", text: "The call ran." },
  failed: { tone: "warn", label: "Failed", text: "The call ran, and the tool reported a failure." },
  withheld: { tone: "", label: "Not run", text: "The call was withheld, and did not run." },
  error: {
    tone: "warn",
    label: "May have run",
    text: "The call may have run: the tool never answered.",
  },
  unknown: {
    tone: "warn",
    label: "May have run",
    text: "The call may have run: no result is recorded.",
  },
};

/** @param {Run} [run] */
function describeRun(run) {
  return run && Object.hasOwn(RUNS, run.status) ? RUNS[run.status] : RUNS.unknown;
}

/** @param {Summary} request */
export function isOpen({ status }) {
  return status === "pending" || status === "approved";
}

/**
 * @param {Approver[]} approvers
 * @param {string} keyid
 */
export function includes(approvers, keyid) {
  return approvers.some((approver) => approver.keyid === keyid);
}

/**
 * @param {Summary} request
 * @param {string} me The key id of this browser.
 */
export function awaits(request, me) {
  const { status, eligible, signers } = request;
  return status === "pending" && includes(eligible, me) && !includes(signers, me);
}

/**
 * The earlier runs of the same call that had, or may have had, an effect.
 * @param {Summary} request
 */
export function earlierRuns(request) {
  return request.ranBefore.filter((run) => run.status !== "withheld");
}

/**
 * @param {Tone} tone
 * @param {string} lead
 * @param {...Child} rest
 */
export function notice(tone, lead, ...rest) {
  return h("div", { class: `notice ${tone}` }, h("strong", {}, lead), " ", ...rest);
}

/**
 * @param {Summary} request
 * @param {string} me
 * @returns {{ tone: Tone, label: string }}
 */
function standing(request, me) {
  if (awaits(request, me)) return { tone: "info", label: "Needs you" };
  if (request.status === "pending") return { tone: "", label: "Needs others" };
  if (request.status === "approved") return { tone: "good", label: "Approved" };
  if (request.status === "denied") return { tone: "bad", label: "Denied" };
  if (request.status === "ran") return describeRun(request.outcome);
  return { tone: "", label: request.status === "expired" ? "Expired" : "Gone" };
}

/**
 * @param {Summary} request
 * @param {string} me
 */
export function badge(request, me) {
  const { tone, label } = standing(request, me);
  return h("span", { class: `badge ${tone}` }, label);
}

/**
 * @param {Summary} request
 * @param {number} now
 */
export function timing(request, now) {
  if (isOpen(request)) return `${duration(Date.parse(request.expiresAt) - now)} left`;
  if (request.status === "gone") return "";
  const elapsed = now - Date.parse((request.outcome ?? request.denial)?.at ?? request.expiresAt);
  return elapsed < 60_000 ? "just now" : `${duration(elapsed)} ago`;
}

/** @param {{ amount?: number, currency?: string }} [terms] */
function money({ amount, currency } = {}) {
  return amount === undefined ? undefined : untrusted(formatMoney(amount, currency));
}

/**
 * The content of a row of the list.
 * @param {Summary} request
 * @param {string} me
 * @param {number} now
 */
export function row(request, me, now) {
  const repeated = isOpen(request) && earlierRuns(request).length > 0;
  return [
    h(
      "span",
      { class: "line lead" },
      h("span", {}, untrusted(request.tool)),
      h("span", {}, money(request)),
    ),
    h(
      "span",
      { class: "line muted" },
      h("span", {}, untrusted(request.agent), " for ", untrusted(request.principal)),
    ),
    h(
      "span",
      { class: "line muted" },
      h("span", {}, badge(request, me), repeated && h("span", { class: "badge warn" }, "Repeat")),
      h("span", {}, timing(request, now)),
    ),
  ];
}

/**
 * JSON with a line for each element. Strings keep their quotes and escapes, so that none can pass
 * for a number, for another argument, or for an escape of a hidden character.
 * @param {Json} root
 */
function jsonValue(root) {
  const element = h("code");
  let plain = "";
  /** @param {Json} scalar Set apart unless it is ASCII, lest a key and its value swap places. */
  const write = (scalar) => {
    const text = canonical(scalar);
    if (/[^ -~]/.test(text)) {
      element.append(plain, untrusted(text));
      plain = "";
    } else {
      plain += text;
    }
  };
  /**
   * @param {Json} value
   * @param {string} newline With the indentation that follows it.
   */
  const visit = (value, newline) => {
    if (typeof value !== "object" || value === null) return write(value);
    const array = Array.isArray(value);
    const entries = array ? [...value.entries()] : members(value);
    plain += array ? "[" : "{";
    for (const [i, [key, item]] of entries.entries()) {
      plain += `${i > 0 ? "," : ""}${newline}  `;
      if (!array) {
        write(key);
        plain += ": ";
      }
      visit(item, `${newline}  `);
    }
    plain += `${entries.length > 0 ? newline : ""}${array ? "]" : "}"}`;
  };
  visit(root, "\n");
  element.append(plain);
  return element;
}

/**
 * @param {Child} term
 * @param {...Child} description
 */
function entry(term, ...description) {
  return h("div", {}, h("dt", {}, term), h("dd", {}, ...description));
}

/**
 * Who asks, and for what. An amount here comes from the arguments, never from the summary.
 * @param {Detail} request
 * @param {Call} call
 */
export function callHeading(request, { binding }) {
  const amount = money(binding);
  const beneficiary = binding?.beneficiary;
  return [
    h(
      "h2",
      { tabindex: "-1" },
      untrusted(request.tool),
      amount && " ",
      amount && h("span", { class: "amount" }, amount),
    ),
    h(
      "dl",
      { class: "facts" },
      entry("Agent", untrusted(request.agent)),
      entry("On behalf of", untrusted(request.principal)),
      beneficiary && entry("Beneficiary", untrusted(beneficiary)),
      entry("Asked", localTime(request.createdAt)),
    ),
  ];
}

/**
 * @param {Detail} request
 * @param {Call} call
 */
export function callArguments(request, { args, binding }) {
  const section = h("section", {}, h("h3", {}, "Arguments"));
  if (request.args === undefined) {
    section.append(h("p", { class: "muted" }, "They were erased when the request ended."));
  } else if (!args) {
    section.append(h("pre", { class: "well" }, untrusted(String(request.args))));
  } else if (Object.keys(args).length === 0) {
    section.append(h("p", { class: "muted" }, "The call has none."));
  } else {
    const list = h("dl", { class: "arguments" });
    for (const [name, value] of members(args)) {
      const label = untrusted(/^[\w.-]+$/.test(name) ? name : canonical(name));
      const amount = name === argumentFor(request, "amount") && money(binding);
      const gloss = amount && h("span", { class: "muted" }, " = ", amount);
      list.append(entry(h("code", {}, label), jsonValue(value), gloss));
    }
    section.append(list);
  }
  return section;
}

/** @param {Run} run */
function receiptLine({ receiptId }) {
  return h("p", { class: "small" }, "Receipt ", h("code", {}, untrusted(receiptId)));
}

/** @param {Summary} request */
export function repeatWarning(request) {
  const runs = earlierRuns(request);
  if (runs.length === 0) return undefined;
  const certain = runs.some(({ status }) => status === "executed" || status === "failed");
  return notice(
    "warn",
    certain ? "This same call has already run." : "This same call may already have run.",
    isOpen(request) && "Approving lets it run again.",
    ...runs.map((run) =>
      h(
        "div",
        { class: "run" },
        `${describeRun(run).label}, ${localTime(run.at)}`,
        receiptLine(run),
      ),
    ),
  );
}

/**
 * @param {Approver} approver
 * @param {string} me
 */
function person({ name, keyid }, me) {
  return h("span", {}, untrusted(name), keyid === me && " (you)");
}

/**
 * How the request ended, or what it waits for once this person has had their say.
 * @param {Summary} request
 * @param {string} me
 */
export function outcome(request, me) {
  const { status, denial, outcome: run } = request;
  if (status === "ran") {
    const { tone, text } = describeRun(run);
    return notice(tone, text, run && localTime(run.at), run && receiptLine(run));
  }
  if (status === "denied") {
    const by = denial && h("p", { class: "small" }, person(denial, me), ", ", localTime(denial.at));
    return notice("bad", "Denied.", denial && untrusted(denial.reason), by);
  }
  if (status === "approved") {
    return notice("good", "Approved.", "It runs once, when the agent makes this call again.");
  }
  if (status === "expired") return notice("", "Expired.", "It can no longer be signed or used.");
  if (status !== "pending") {
    return notice(
      "",
      "The service no longer lists this request.",
      "Its outcome is not known here.",
    );
  }
  if (includes(request.signers, me)) {
    const missing = counted(request.requiredApprovers - request.signers.length, "more signature");
    return notice("info", "You have signed.", `It needs ${missing}.`);
  }
  if (awaits(request, me)) return undefined;
  return notice("", "You cannot approve this one.", "Its rule gives your key no credit.");
}

/**
 * @param {Summary} request
 * @param {string} me
 */
export function signatures({ status, signers, eligible, requiredApprovers }, me) {
  const others = eligible.filter(({ keyid }) => status === "pending" && !includes(signers, keyid));
  /** @param {Approver} approver @param {boolean} signed */
  const item = (approver, signed) =>
    h(
      "li",
      { class: signed ? "signed" : "muted" },
      h("span", {}, person(approver, me), signed ? " signed" : " can sign"),
      h("code", { class: "muted" }, untrusted(shortKeyid(approver.keyid))),
    );
  return [
    h("h3", {}, `Signatures: ${signers.length} of ${requiredApprovers}`),
    h(
      "ul",
      { class: "signers" },
      ...signers.map((approver) => item(approver, true)),
      ...others.map((approver) => item(approver, false)),
    ),
  ];
}

/**
 * @param {Detail} request
 * @param {Call} call
 */
export function identifiers({ requestId }, { binding }) {
  return h(
    "dl",
    { class: "identifiers small muted" },
    entry("Request", h("code", {}, untrusted(requestId))),
    binding && entry("Digest of the arguments", h("code", {}, binding.argsDigest)),
  );
}

/**
 * A card that only says something.
 * @param {string} title
 * @param {...Child} text
 */
export function message(title, ...text) {
  const heading = h("h2", { tabindex: "-1" }, title);
  return h("section", { class: "card message" }, heading, h("p", { class: "muted" }, ...text));
}

/**
 * @param {import("./keys.js").Signer} signer
 * @param {boolean} trusted
 */
export function keyCard({ pem, keyid }, trusted) {
  const text = h("pre", { class: "well", id: "public-key" }, pem);
  const result = h("span", { class: "muted", role: "status" });
  // A key that is being handed over is about to matter, so ask the browser not to evict it.
  const keep = () => navigator.storage?.persist?.();
  const copy = async () => {
    keep();
    try {
      await navigator.clipboard.writeText(pem);
      result.textContent = "Copied.";
    } catch {
      getSelection()?.selectAllChildren(text);
      result.textContent = "The key is selected: copy it from here.";
    }
  };
  const save = () => {
    keep();
    download(`approver-${shortKeyid(keyid)}.pub`, pem);
  };
  return h(
    "section",
    { class: "card stack" },
    h("h2", { tabindex: "-1" }, trusted ? "Your key" : "Ask to have your key trusted"),
    h(
      "p",
      {},
      trusted
        ? "The service trusts this key, and your decisions are signed with it."
        : "This browser holds a signing key for you, which the service does not trust at present. " +
            "Send its public half to whoever runs the gateway. Your inbox opens here once they add it.",
    ),
    text,
    h(
      "div",
      { class: "buttons" },
      button("Copy key", copy, { class: "primary" }),
      button("Download", save),
      result,
    ),
    h("dl", { class: "identifiers small muted" }, entry("Key id", h("code", {}, keyid))),
    h(
      "p",
      { class: "small muted" },
      "The private half stays in this browser and cannot be exported. Clearing this site's data " +
        "destroys it, and every other browser or device gets a key of its own.",
    ),
  );
}
