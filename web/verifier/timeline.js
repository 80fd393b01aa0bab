// The picture of who signed what, and when.

import { h, untrusted } from "../shared/dom.js";
import { formatMoney } from "../shared/money.js";
import { counted, printable, shortKeyid } from "../shared/text.js";
import { icon } from "./icons.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Account, Approval, Check, Entry, Grant, Signer, Terms } from "./types.js" */

/**
 * @typedef {object} Step
 * @property {import("./icons.js").Icon} icon
 * @property {string} title
 * @property {string} [time] As the signer gave it.
 * @property {Child[]} text
 * @property {Signer[]} signers
 * @property {RegExp} checks The names of those that judge it.
 * @property {boolean} [unused] Whether the call did not rest on it.
 */

/** @type {Record<Signer["state"], [tone: string, words: string]>} */
const SIGNATURES = {
  trusted: ["good", "signed"],
  unknown: ["", "key not trusted"],
  bad: ["bad", "bad signature"],
  withheld: ["warn", "signature withheld"],
};

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {string} text */
export function time(text) {
  const date = new Date(text);
  const words = Number.isNaN(date.getTime()) ? printable(text) : TIME.format(date);
  return h("time", { title: printable(text) }, words);
}

/** @param {string} text */
function named(text) {
  return h("code", {}, untrusted(text));
}

/**
 * @param {Grant} grant
 * @param {number} index
 * @param {Grant[]} chain
 * @returns {Step}
 */
function grantStep(grant, index, chain) {
  const scopes = grant.scopes.flatMap((scope, i) => [i > 0 && ", ", named(scope)]);
  const giver = named(chain[index - 1]?.agent ?? grant.principal);
  return {
    icon: "principal",
    title: index === 0 ? "Principal's grant" : "Grant passed on",
    time: grant.issuedAt,
    text: [
      giver,
      " lets ",
      named(grant.agent),
      " use ",
      ...scopes,
      " until ",
      time(grant.expiresAt),
    ],
    signers: grant.signers,
    checks: /^(delegation |executed tool )/,
  };
}

/**
 * @param {Terms} terms
 * @returns {Child[]}
 */
function termsOf({ tool, amount, currency, beneficiary, expiresAt }) {
  const money = amount !== undefined && h("strong", {}, untrusted(formatMoney(amount, currency)));
  return [
    "One call of ",
    named(tool),
    ...(money ? [" for ", money] : []),
    ...(beneficiary !== undefined ? [" to ", named(beneficiary)] : []),
    ", valid until ",
    time(expiresAt),
  ];
}

/**
 * @param {Approval} approval
 * @param {Account} account
 * @returns {Step}
 */
function approvalStep({ status, required, consumedAt, signers, terms }, account) {
  const unused = status !== "approved" || ["denied", "withheld"].includes(account.status);
  const hidden = signers.some(({ state }) => state === "withheld");
  /** @type {Child[]} */
  const said = terms ? termsOf(terms) : [hidden ? "What was signed is withheld" : "None is shown"];
  return {
    icon: "approvers",
    title: unused ? "Approval, not used" : "Approval",
    time: terms?.issuedAt,
    text: [
      ...said,
      `. The issuer required ${counted(required, "approver")}`,
      ...(consumedAt ? [", and spent it at ", time(consumedAt)] : []),
    ],
    signers,
    checks: /^approval /,
    unused,
  };
}

/**
 * @param {Entry} entry
 * @param {string} title
 * @param {string} text
 * @param {RegExp} checks
 * @returns {Step}
 */
function earlierStep({ head, leaf, signers }, title, text, checks) {
  const words = [text, ", at leaf ", untrusted(leaf), " of the log"];
  return { icon: "issuer", title, time: head?.signedAt, text: words, signers, checks };
}

/**
 * @param {Account} account
 * @returns {Step}
 */
function receiptStep({ issuer, time, agent, tool, status, receipt }) {
  return {
    icon: "issuer",
    title: issuer === "gateway" ? "Gateway's receipt" : "Agent's own receipt",
    time,
    text: [named(agent), " called ", named(tool), ", with the outcome ", named(status)],
    signers: receipt.signers,
    checks: /^(receipt |issuer |statement |strict|gateway |request |execution |policy |no policy )/,
  };
}

/**
 * @param {Entry} entry
 * @returns {Step}
 */
function logStep({ head, leaf, headSigners }) {
  const log = head?.logId ? named(head.logId) : "the log";
  return {
    icon: "log",
    title: "Log's tree head",
    time: head?.signedAt,
    text: head
      ? ["The receipt is leaf ", untrusted(leaf), " of ", log, `, whose size was ${head.size}`]
      : ["It cannot be read"],
    signers: headSigners,
    checks: /^(tree head |log )/,
  };
}

/**
 * @param {Account} account
 * @returns {Step[]}
 */
function stepsOf(account) {
  const { grants, approval, original, authorization, upstreamSigners, receipt } = account;
  /** @type {(Step | null | false)[]} */
  const steps = [
    ...grants.map(grantStep),
    approval && approvalStep(approval, account),
    original &&
      earlierStep(original, "Original payment", "What this receipt settles", /^reconciliation /),
    authorization &&
      earlierStep(
        authorization,
        "Gateway's authorization",
        "Its decision, recorded before the call went out",
        /^authorization /,
      ),
    upstreamSigners.length > 0 && {
      icon: "upstream",
      title: "Upstream's result",
      text: ["The tool's own word for what it answered"],
      signers: upstreamSigners,
      checks: /^upstream /,
    },
    receiptStep(account),
    logStep(receipt),
  ];
  return steps.filter((step) => !!step);
}

/**
 * A step is drawn no better than the worst of its checks.
 * @param {Step} step
 * @param {Check[]} checks
 * @returns {[tone: string, words: string]}
 */
function standingOf(step, checks) {
  const outcomes = checks.filter(({ name }) => step.checks.test(name)).map((c) => c.outcome);
  if (outcomes.includes("failed")) return ["bad", "failed"];
  if (step.unused || outcomes.length === 0) return ["", "not checked"];
  return outcomes.includes("committed") ? ["warn", "committed"] : ["good", "proven"];
}

/**
 * @param {Account} account
 * @param {Check[]} checks
 * @param {Map<string, string>} keyNames What the reader calls each key.
 */
export function renderTimeline(account, checks, keyNames) {
  const items = stepsOf(account).map((step) => {
    const [tone, standing] = standingOf(step, checks);
    const signers = step.signers.map(({ keyid, state }) =>
      h(
        "li",
        { class: SIGNATURES[state][0] || "plain", title: printable(keyid) },
        keyNames.has(keyid) && h("b", {}, untrusted(keyNames.get(keyid) ?? ""), " "),
        named(shortKeyid(keyid)),
        ` ${SIGNATURES[state][1]}`,
      ),
    );
    return h(
      "li",
      { class: tone },
      h("span", { class: "node" }, icon(step.icon)),
      h(
        "div",
        { class: "step-head" },
        h("h4", {}, step.title),
        h("span", { class: "standing" }, standing),
        step.time && time(step.time),
      ),
      h("p", {}, ...step.text, "."),
      h("ul", { class: "signers" }, ...signers),
    );
  });
  return h("ol", { class: "timeline" }, ...items);
}
