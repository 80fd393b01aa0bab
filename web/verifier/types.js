// What the page asks of the WebAssembly module (entry.h), and what it answers.

/**
 * @typedef {object} Question
 * @property {Record<string, string[]>} files By input, each file's bytes in base64.
 * @property {Record<string, string | boolean>} settings
 */

/**
 * @typedef {object} Answer
 * @property {{ input: string, index: number, keyid: string }[]} keys
 * @property {{ input: string, index: number, message: string }[]} problems
 * @property {Verdict[]} verdicts One for each receipt, or none if there is a problem.
 */

/** @typedef {Report | { error: string }} Verdict */

/**
 * @typedef {object} Report
 * @property {boolean} ok
 * @property {Check[]} checks
 * @property {string[]} notes
 * @property {number} [disclosure] The index of the one that was used.
 * @property {Account} [account] Only if a trusted issuer signed a well-formed receipt.
 */

/** @typedef {{ name: string, outcome: "proven" | "committed" | "failed", detail?: string }} Check */

/**
 * What a receipt says. A text that it lacks is empty.
 * @typedef {object} Account
 * @property {string} id
 * @property {string} time
 * @property {string} issuer Its kind.
 * @property {string} principal
 * @property {string} agent
 * @property {string} tool
 * @property {string} status
 * @property {string} operation A payment's status.
 * @property {string} decision
 * @property {boolean} enforced
 * @property {Field[]} args
 * @property {{ name: string, fields: Field[] }[]} facts
 * @property {Field[]} reason
 * @property {Field[]} error
 * @property {Field[]} result
 * @property {Field[]} withheld
 * @property {Grant[]} grants The principal's first.
 * @property {Approval | null} approval
 * @property {Entry | null} original What a reconciliation settles.
 * @property {Entry | null} authorization
 * @property {Signer[]} upstreamSigners
 * @property {Entry} receipt
 * @property {string} statement
 */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {"clear" | "restored" | "withheld" | "mismatch"} state
 * @property {string} [json] Indented, with its numbers as they were written.
 */

/** @typedef {{ keyid: string, state: "trusted" | "unknown" | "bad" | "withheld" }} Signer */

/**
 * @typedef {object} Grant
 * @property {Signer[]} signers
 * @property {string} principal
 * @property {string} agent
 * @property {string[]} scopes
 * @property {string} issuedAt
 * @property {string} expiresAt
 */

/**
 * @typedef {object} Approval
 * @property {string} status
 * @property {number} required
 * @property {string} consumedAt
 * @property {Signer[]} signers
 * @property {Terms} [terms]
 */

/**
 * @typedef {object} Terms
 * @property {string} tool
 * @property {string} issuedAt
 * @property {string} expiresAt
 * @property {number} [amount]
 * @property {string} [currency]
 * @property {string} [beneficiary]
 */

/**
 * A signed statement, and its place in the log.
 * @typedef {object} Entry
 * @property {Signer[]} signers
 * @property {Signer[]} headSigners
 * @property {string} leaf
 * @property {{ size: number, signedAt: string, logId: string }} [head]
 */

export {};
