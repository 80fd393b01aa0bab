// The service's HTTP API. Each call carries a login freshly signed by the approver's key.

import { toBase64 } from "./keys.js";

/** @typedef {import("./keys.js").Envelope} Envelope */
/** @typedef {{ keyid: string, name: string }} Approver */

/**
 * @typedef {object} Run
 * @property {string} receiptId
 * @property {string} at
 * @property {"executed" | "failed" | "error" | "withheld" | "unknown"} status
 */

/**
 * @typedef {object} Summary
 * @property {string} requestId
 * @property {"pending" | "approved" | "denied" | "expired" | "ran" | "gone"} status The last is the
 *   page's own, for an open request that the service has stopped listing.
 * @property {string} principal
 * @property {string} agent
 * @property {string} tool
 * @property {{ amount?: string, currency?: string, beneficiary?: string }} fields
 * @property {number} [amount] The service's word, good for the list alone.
 * @property {string} [currency] Likewise.
 * @property {number} requiredApprovers
 * @property {Approver[]} signers
 * @property {Approver[]} eligible
 * @property {string} createdAt
 * @property {string} expiresAt
 * @property {Approver & { reason: string, at: string }} [denial]
 * @property {Run} [outcome]
 * @property {Run[]} ranBefore
 */

/** @typedef {Summary & { args?: string, envelope?: Envelope, maxLifetimeSeconds: number }} Detail */
/** @typedef {{ version: string | number, requests: Summary[] }} Listing */

const LOGIN_TYPE = "application/vnd.agent-custody.inbox-login+json";
/** Longer than the service holds a poll. */
const TIMEOUT_MS = 35_000;
/** How far apart the service's clock and this device's may be. */
export const MAX_SKEW_MS = 5 * 60_000;
const CLOCKS_DIFFER = "this device's clock and the service's are more than 5 minutes apart";

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer.
   * @param {string} [code]
   */
  constructor(message, status, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export class Api {
  #base;
  #signer;
  /** How far the service's clock is ahead of this device's. */
  #skew = 0;

  /**
   * @param {string} service Its URL, or nothing if it serves this page.
   * @param {import("./keys.js").Signer} signer
   */
  constructor(service, signer) {
    this.#base = new URL(service ? `${service.replace(/\/$/, "")}/api/` : "api/", location.href);
    this.#signer = signer;
  }

  /** The service's time, for counting down. */
  now() {
    return Date.now() + this.#skew;
  }

  /** The same, for signing: a service must not be able to date a signature as it likes. */
  checkedNow() {
    if (Math.abs(this.#skew) > MAX_SKEW_MS) throw new Error(CLOCKS_DIFFER);
    return this.now();
  }

  /**
   * @param {Listing["version"]} [after] Waits for a while for the list to differ from this one.
   * @returns {Promise<Listing>}
   */
  list(after) {
    const query = after === undefined ? "" : `?after=${encodeURIComponent(after)}`;
    return this.#call(`requests${query}`);
  }

  /**
   * @param {string} id
   * @returns {Promise<Detail>}
   */
  request(id) {
    return this.#call(`requests/${id}`);
  }

  /**
   * @param {string} id
   * @param {"approve" | "deny"} decision
   * @param {Envelope} envelope
   * @returns {Promise<Detail>}
   */
  decide(id, decision, envelope) {
    return this.#call(`requests/${id}/${decision}`, { envelope });
  }

  async #login() {
    const envelope = await this.#signer.seal(LOGIN_TYPE, {
      version: "0.1",
      audience: this.#base.origin,
      issuedAt: new Date().toISOString(),
    });
    return toBase64(new TextEncoder().encode(JSON.stringify(envelope)));
  }

  /**
   * @param {string} path
   * @param {object} [body] Makes it a POST.
   */
  async #call(path, body) {
    const headers = new Headers({ authorization: `Bearer ${await this.#login()}` });
    if (body) headers.set("content-type", "application/json");
    const response = await fetch(new URL(path, this.#base), {
      method: body ? "POST" : "GET",
      headers,
      body: body && JSON.stringify(body),
      cache: "no-store",
      credentials: "omit",
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => {
      throw new ApiError(`there was no answer from ${this.#base.origin}`, 0);
    });
    const answer = await response.json().catch(() => undefined);
    const now = Date.parse(answer?.now);
    if (!Number.isNaN(now)) this.#skew = now - Date.now();
    if (response.ok && answer) return answer;
    if (response.status === 403 && Math.abs(this.#skew) > MAX_SKEW_MS) {
      throw new ApiError(CLOCKS_DIFFER, response.status);
    }
    const message = answer?.error ?? `the service answered HTTP ${response.status} without JSON`;
    throw new ApiError(String(message), response.status, answer?.code);
  }
}
