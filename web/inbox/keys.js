// The approver's key, which is made in this browser and cannot leave it, and DSSE envelopes.

import { canonical, sha256Hex } from "../shared/canonical.js";

/**
 * @typedef {object} Envelope
 * @property {string} payloadType
 * @property {string} payload
 * @property {{ keyid: string, sig: string }[]} signatures
 */

const DATABASE = "agent-custody";
const STORE = "keys";
const RECORD = "approver";

/** @param {Uint8Array} bytes */
export function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** @param {string} text */
export function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * The stored pair, or else `fresh` once it is stored. One transaction does both, so that two tabs
 * opened together end up with one key.
 * @param {CryptoKeyPair} fresh
 * @returns {Promise<CryptoKeyPair>}
 */
async function storedOr(fresh) {
  const opening = indexedDB.open(DATABASE, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  const database = await resultOf(opening);
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
    const store = transaction.objectStore(STORE);
    const stored = store.get(RECORD);
    stored.onsuccess = () => stored.result ?? store.add(fresh, RECORD);
    transaction.oncomplete = () => resolve(stored.result ?? fresh);
    transaction.onabort = () => reject(transaction.error);
    database.close();
  });
}

export class Signer {
  #privateKey;

  /**
   * @param {CryptoKey} privateKey
   * @param {string} keyid
   * @param {string} pem The public half, as a `.pub` file holds it.
   */
  constructor(privateKey, keyid, pem) {
    this.#privateKey = privateKey;
    this.keyid = keyid;
    this.pem = pem;
  }

  /** This browser's key, made on the first visit. */
  static async load() {
    const fresh = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
    const pair = await storedOr(/** @type {CryptoKeyPair} */ (fresh));
    const spki = new Uint8Array(await crypto.subtle.exportKey("spki", pair.publicKey));
    const pem = `-----BEGIN PUBLIC KEY-----\n${toBase64(spki)}\n-----END PUBLIC KEY-----\n`;
    return new Signer(pair.privateKey, await sha256Hex(spki), pem);
  }

  /**
   * An envelope of exactly these bytes, with this key's signature alone.
   * @param {string} payloadType
   * @param {Uint8Array} payload
   * @returns {Promise<Envelope>}
   */
  async sign(payloadType, payload) {
    const header = `DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} `;
    const message = Uint8Array.from([...new TextEncoder().encode(header), ...payload]);
    const sig = new Uint8Array(await crypto.subtle.sign("Ed25519", this.#privateKey, message));
    return {
      payloadType,
      payload: toBase64(payload),
      signatures: [{ keyid: this.keyid, sig: toBase64(sig) }],
    };
  }

  /**
   * @param {string} payloadType
   * @param {import("../shared/canonical.js").JsonObject} statement
   */
  seal(payloadType, statement) {
    return this.sign(payloadType, new TextEncoder().encode(canonical(statement)));
  }
}
