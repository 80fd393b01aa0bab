// Text from an agent or a server, made safe to judge by eye.

/** What core/text/unicode.cc escapes: all that draws nothing or steers its neighbours. */
const HIDDEN = /((?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/**
 * @typedef {object} Piece
 * @property {string} text
 * @property {boolean} escaped Whether `text` stands for a character rather than being one.
 */

/** @param {string} character */
function escapeUnits(character) {
  return character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");
}

/**
 * Cuts text into runs that can be shown as they are, and escapes of the characters between.
 * @param {string} text
 * @returns {Piece[]}
 */
export function pieces(text) {
  return text
    .split(HIDDEN)
    .map((part, i) => ({ text: i % 2 ? escapeUnits(part) : part, escaped: i % 2 === 1 }))
    .filter((piece) => piece.text !== "");
}

/**
 * The text with each invisible or direction-changing character as `\uXXXX`.
 * @param {string} text
 */
export function printable(text) {
  return pieces(text)
    .map((piece) => piece.text)
    .join("");
}

/**
 * The noun as it stands after that number.
 * @param {number} count
 * @param {string} noun
 */
export function formFor(count, noun) {
  return count === 1 ? noun : `${noun}s`;
}

/**
 * "1 request", "2 requests".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${formFor(count, noun)}`;
}

/**
 * A span of time, rounded down: "45 s", "12 min", "3 h 5 min", "2 days".
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min`;
  if (hours >= 48) return `${Math.floor(hours / 24)} days`;
  return minutes % 60 === 0 ? `${hours} h` : `${hours} h ${minutes % 60} min`;
}

/**
 * An instant in the reader's own time zone. Text that is no time is shown as it is.
 * @param {string} time
 */
export function localTime(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return printable(time);
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/**
 * As much of a key id as reports show.
 * @param {string} keyid
 */
export function shortKeyid(keyid) {
  return keyid.slice(0, 12);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
