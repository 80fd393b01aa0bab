// Canonical JSON, and a parser that refuses text which two readers could understand differently.

/** @typedef {null | boolean | number | string | Json[] | JsonObject} Json */
/** @typedef {{ [key: string]: Json }} JsonObject */

/**
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {string} key */
function isArrayIndex(key) {
  return /^(0|[1-9]\d*)$/.test(key) && Number(key) <= 4294967294;
}

/**
 * An object's members in canonical order: array indices by value, then the rest by code unit.
 * @param {JsonObject} object
 */
export function members(object) {
  const entries = Object.entries(object);
  // The language already lists array indices in order.
  const indexed = entries.filter(([key]) => isArrayIndex(key));
  const named = entries.filter(([key]) => !isArrayIndex(key));
  return indexed.concat(named.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/**
 * @param {Json} value
 * @returns {string}
 */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const texts = members(value).map(([key, item]) => `${JSON.stringify(key)}:${canonical(item)}`);
  return `{${texts.join(",")}}`;
}

/** @param {BufferSource} bytes */
export async function sha256Hex(bytes) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {Json} value */
export function digest(value) {
  return sha256Hex(new TextEncoder().encode(canonical(value)));
}

/**
 * One spelling for each magnitude that a number literal can name.
 * @param {string} literal
 */
function magnitude(literal) {
  const [, whole = "", fraction = "", exponent = "0"] =
    /^-?(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(literal) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let length = digits.length;
  while (digits[length - 1] === "0") length--;
  if (length === 0) return "0";
  return `0.${digits.slice(0, length)}e${Number(exponent) + digits.length - fraction.length}`;
}

/** @param {string} literal */
function survivesParsing(literal) {
  const number = Number(literal);
  return Number.isFinite(number) && magnitude(String(number)) === magnitude(literal);
}

/**
 * The strings, numbers, braces and colons of valid JSON text.
 * @param {string} text
 */
function* tokens(text) {
  const next = /["{}:]|-?\d[\d.eE+-]*/g;
  for (let match = next.exec(text); match; match = next.exec(text)) {
    if (match[0] === '"') {
      let end = next.lastIndex;
      while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
      next.lastIndex = end + 1;
    }
    yield text.slice(match.index, next.lastIndex);
  }
}

/**
 * Parses JSON, and throws if the result would not say all that the text does: when a key occurs
 * twice, or a number is rounded.
 * @param {string} text
 * @returns {Json}
 */
export function parseExact(text) {
  const value = JSON.parse(text);
  /** @type {Set<string>[]} The keys so far of each object that is open. */
  const open = [];
  let previous = "";
  for (const token of tokens(text)) {
    if (token === "{") {
      open.push(new Set());
    } else if (token === "}") {
      open.pop();
    } else if (token === ":") {
      const key = JSON.parse(previous);
      if (open.at(-1)?.has(key)) throw new Error(`the key ${previous} occurs twice`);
      open.at(-1)?.add(key);
    } else if (!token.startsWith('"') && !survivesParsing(token)) {
      throw new Error(`the number ${token} would be read as ${Number(token)}`);
    }
    previous = token;
  }
  return value;
}
