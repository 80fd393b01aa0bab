// What gets signed. All of it comes from the `Call` that the page displays, and nothing that the
// service offers for signing is accepted unless it says the same.

import { canonical, digest, isObject, parseExact } from "../shared/canonical.js";
import { messageOf } from "../shared/text.js";
import { MAX_SKEW_MS } from "./api.js";
import { fromBase64 } from "./keys.js";

/** @typedef {import("../shared/canonical.js").JsonObject} JsonObject */

/**
 * The members of an approval that tie it to one call.
 * @typedef {object} Binding
 * @property {string} principal
 * @property {string} agent
 * @property {string} tool
 * @property {string} argsDigest
 * @property {number} [amount]
 * @property {string} [currency]
 * @property {string} [beneficiary]
 */

/**
 * @typedef {object} Call
 * @property {JsonObject} [args] Absent if they are erased, or cannot be read exactly.
 * @property {Binding} [binding] Absent if the call cannot be approved.
 * @property {string} [flaw] Why not, unless it is that the arguments are erased.
 */

/**
 * An approval that lacks only signatures.
 * @typedef {object} Statement
 * @property {Uint8Array} payload
 * @property {number} issuedAt
 * @property {number} expiresAt
 */

export const APPROVAL_TYPE = "application/vnd.agent-custody.approval+json";
export const DENIAL_TYPE = "application/vnd.agent-custody.denial+json";
export const MAX_REASON_BYTES = 1000;
/** The longest that an approval begun on this page lasts. */
export const USUAL_LIFETIME_MS = 3_600_000;

const BOUND = /** @type {const} */ ([
  "principal",
  "agent",
  "tool",
  "argsDigest",
  "amount",
  "currency",
  "beneficiary",
]);
const MEMBERS = new Set([...BOUND, "version", "approvalId", "issuedAt", "expiresAt"]);
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const STRICT_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

/**
 * The argument that holds one of the three action fields.
 * @param {import("./api.js").Summary} request
 * @param {"amount" | "currency" | "beneficiary"} field
 */
export function argumentFor(request, field) {
  return request.fields[field] ?? field;
}

/**
 * @param {unknown} value
 * @param {string} what
 */
function nonEmpty(value, what) {
  if (typeof value !== "string" || value === "") throw new Error(`its ${what} is not a name`);
  return value;
}

/**
 * @param {import("./api.js").Detail} request
 * @param {JsonObject} args
 */
async function bind(request, args) {
  /** @type {Binding} */
  const binding = {
    principal: nonEmpty(request.principal, "principal"),
    agent: nonEmpty(request.agent, "agent"),
    tool: nonEmpty(request.tool, "tool"),
    argsDigest: await digest(args),
  };
  for (const field of /** @type {const} */ (["amount", "currency", "beneficiary"])) {
    const name = argumentFor(request, field);
    if (!Object.hasOwn(args, name)) continue;
    const value = args[name];
    if (field !== "amount") binding[field] = nonEmpty(value, field);
    else if (Number.isSafeInteger(value)) binding.amount = Number(value);
    else throw new Error("its amount is not a whole number of minor units");
  }
  return binding;
}

/**
 * Parses a request's arguments, once, for both the display and the signature.
 * @param {import("./api.js").Detail} request
 * @returns {Promise<Call>}
 */
export async function readCall(request) {
  if (request.args === undefined) return {};
  let args;
  try {
    args = parseExact(request.args);
    if (!isObject(args)) throw new Error("they are not an object");
    canonical(args); // Throws if they nest too deeply to be shown.
  } catch (error) {
    return { flaw: `its arguments cannot be read exactly: ${messageOf(error)}` };
  }
  try {
    return { args, binding: await bind(request, args) };
  } catch (error) {
    return { args, flaw: messageOf(error) };
  }
}

/**
 * @param {Binding} binding
 * @param {number} issuedAt
 * @param {number} lifetime In milliseconds.
 * @returns {Statement}
 */
export function newStatement(binding, issuedAt, lifetime) {
  const expiresAt = issuedAt + lifetime;
  const text = canonical({
    version: "0.1",
    approvalId: crypto.randomUUID(),
    ...binding,
    issuedAt: new Date(issuedAt).toISOString(),
    expiresAt: new Date(expiresAt).toISOString(),
  });
  return { payload: new TextEncoder().encode(text), issuedAt, expiresAt };
}

/**
 * How long a new approval of this request lasts, in milliseconds.
 * @param {import("./api.js").Detail} request
 */
export function lifetimeFor({ maxLifetimeSeconds }) {
  return Math.min(maxLifetimeSeconds * 1000 || Infinity, USUAL_LIFETIME_MS);
}

/** @param {unknown} time */
function instant(time) {
  return typeof time === "string" && STRICT_TIME.test(time) ? Date.parse(time) : Number.NaN;
}

/**
 * The statement that an earlier signer began. Throws unless it approves exactly `binding`.
 * @param {import("./keys.js").Envelope} envelope
 * @param {Binding} binding
 * @returns {Statement}
 */
export function begunStatement(envelope, binding) {
  if (envelope.payloadType !== APPROVAL_TYPE) throw new Error("it is not an approval");
  const payload = fromBase64(envelope.payload);
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  const terms = parseExact(decoder.decode(payload));
  if (!isObject(terms) || terms.version !== "0.1") throw new Error("its version is unknown");

  const extra = Object.keys(terms).find((name) => !MEMBERS.has(name));
  if (extra !== undefined) throw new Error(`it has an unknown member ${JSON.stringify(extra)}`);
  const different = BOUND.find((name) => terms[name] !== binding[name]);
  if (different) throw new Error(`its ${different} is not that of the call shown`);
  if (typeof terms.approvalId !== "string" || !UUID.test(terms.approvalId)) {
    throw new Error("its approvalId is not a UUID");
  }
  const issuedAt = instant(terms.issuedAt);
  const expiresAt = instant(terms.expiresAt);
  if (!(issuedAt < expiresAt)) throw new Error("its times are invalid");
  if (issuedAt > Date.now() + MAX_SKEW_MS) throw new Error("it is dated in the future");
  return { payload, issuedAt, expiresAt };
}
