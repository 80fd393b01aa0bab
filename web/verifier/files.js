// The files that the page was given, and their bytes.

import { messageOf } from "../shared/text.js";

/** What the CLI reads of one bundle. */
const MAX_FILE_BYTES = 256 * 2 ** 20;

/** @typedef {"user" | "sample" | "site"} Source */
/** @typedef {{ base64: string, problem?: string }} Content */

/**
 * @typedef {object} Held
 * @property {string} name
 * @property {Source} source
 * @property {Blob} blob
 * @property {Content} [content] If it is not kept, the file is read each time that it is needed.
 */

/**
 * Takes the bytes as they are, so that the module judges what the CLI would.
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
function base64Of(blob) {
  return new Promise((resolve, reject) => {
    if (blob.size > MAX_FILE_BYTES) throw new Error("it is over 256 MiB");
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(";base64,")[1] ?? "");
    reader.onerror = () =>
      reject(new Error("it is a folder, cannot be read, or has changed since it was added"));
    reader.readAsDataURL(blob.slice());
  });
}

/**
 * @param {Held} file
 * @returns {Promise<Content>}
 */
export async function read({ content, blob }) {
  try {
    return content ?? { base64: await base64Of(blob) };
  } catch (error) {
    return { base64: "", problem: messageOf(error) };
  }
}

/**
 * @param {File} blob
 * @param {Source} source
 * @param {boolean} keepContent
 * @returns {Promise<Held>}
 */
export async function hold(blob, source, keepContent) {
  const file = { name: blob.name, source, blob };
  return keepContent ? { ...file, content: await read(file) } : file;
}

/**
 * Those of `added` that repeat no earlier file in both name and bytes.
 * @param {Held[]} held
 * @param {Held[]} added
 */
export async function withoutRepeats(held, added) {
  /** @type {Map<string, Held[]>} */
  const byName = new Map();
  for (const file of [...held, ...added]) {
    byName.set(file.name, [...(byName.get(file.name) ?? []), file]);
  }
  const repeats = new Set();
  for (const namesakes of byName.values()) {
    if (namesakes.length === 1) continue;
    const seen = new Set();
    for (const file of namesakes) {
      const { base64 } = await read(file);
      if (seen.has(base64)) repeats.add(file);
      seen.add(base64);
    }
  }
  return added.filter((file) => !repeats.has(file));
}
