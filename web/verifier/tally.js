// Verifies any number of receipts a batch at a time, and keeps only the verdicts that are shown.

import { read } from "./files.js";

/** @import { Core } from "./core.js" */
/** @import { Held } from "./files.js" */
/** @import { Answer, Question, Verdict } from "./types.js" */

const BATCH_BYTES = 256 * 1024;

/** @param {Verdict} verdict */
export function isVerified(verdict) {
  return "ok" in verdict && verdict.ok;
}

/**
 * A site could serve one good receipt under another's id.
 * @param {Verdict} verdict
 * @param {Held} file
 * @returns {Verdict}
 */
function heldToItsFile(verdict, file) {
  if (file.source !== "site" || "error" in verdict || !verdict.account) return verdict;
  if (file.name === `${verdict.account.id}.json`) return verdict;
  const name = "file name matches receipt id";
  return { ...verdict, ok: false, checks: [...verdict.checks, { name, outcome: "failed" }] };
}

/**
 * At least one batch, so that the keys are read even if there is no receipt.
 * @param {Held[]} receipts
 * @param {number} bytes
 */
function* batchesOf(receipts, bytes) {
  let batch = [];
  let size = 0;
  for (const file of receipts) {
    if (size >= bytes) {
      yield batch;
      batch = [];
      size = 0;
    }
    batch.push(file);
    size += file.blob.size;
  }
  yield batch;
}

export class Tally {
  /** @type {Answer["keys"]} */
  keys = [];
  /** @type {Answer["problems"]} If there are any, no receipt is counted. */
  problems = [];
  total = 0;
  failed = 0;
  /** @type {{ file: Held, verdict: Verdict }[]} Failures first, and otherwise in order. */
  rows = [];
  /** @type {Set<number>} */
  usedDisclosures = new Set();

  /**
   * @param {Core} core
   * @param {Question} question Without its receipts.
   * @param {Held[]} receipts
   * @param {number} maxRows
   * @param {() => boolean} isStale Stops the work, and leaves the tally incomplete.
   */
  static async of(core, question, receipts, maxRows, isStale) {
    const tally = new Tally();
    // Each batch brings the other files again, so it should not be smaller than they are.
    const others = Object.values(question.files).flat();
    const bytes = others.reduce((sum, base64) => sum + base64.length, BATCH_BYTES);
    for (const batch of batchesOf(receipts, bytes)) {
      const contents = await Promise.all(batch.map(read));
      const given = contents.map(({ base64 }) => base64);
      // The module would take one of several for a lone receipt, which gets any disclosure.
      if (batch.length === 1 && receipts.length > 1) given.push("");
      const answer = await core.ask({ ...question, files: { ...question.files, receipts: given } });
      tally.keys = answer.keys;
      tally.problems = answer.problems;
      if (answer.problems.length > 0 || isStale()) break;
      for (const [index, file] of batch.entries()) {
        const verdict = answer.verdicts[index] ?? { error: "it got no verdict" };
        const error = contents[index]?.problem;
        tally.#add(file, error ? { error } : heldToItsFile(verdict, file));
      }
      tally.rows.splice(maxRows);
    }
    return tally;
  }

  /**
   * @param {Held} file
   * @param {Verdict} verdict
   */
  #add(file, verdict) {
    this.total++;
    if ("ok" in verdict && verdict.disclosure !== undefined) {
      this.usedDisclosures.add(verdict.disclosure);
    }
    if (isVerified(verdict)) this.rows.push({ file, verdict });
    else this.rows.splice(this.failed++, 0, { file, verdict });
  }
}
