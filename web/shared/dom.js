// Builds elements from text alone. Nothing here parses markup, so no input can become any.

import { pieces, printable } from "./text.js";

/** @typedef {Node | string | false | null | undefined} Child Only nodes and text are kept. */
/** @typedef {Record<string, string | boolean | undefined>} Attributes */

/** Text in more pieces is escaped but not marked, since an element for each would stall the page. */
const MAX_PIECES = 10_000;

/** @param {Child[]} children */
function present(children) {
  return children.filter((child) => typeof child === "string" || child instanceof Node);
}

/**
 * An element. An attribute that is `true` is set empty; one that is `false` is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string") element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/**
 * Replaces an element's children, unless they would be the same, so that a selection survives
 * and a screen reader does not repeat itself.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const next = /** @type {Element} */ (parent.cloneNode(false));
  next.append(...present(children));
  if (!next.isEqualNode(parent)) parent.replaceChildren(...next.childNodes);
}

/**
 * The element with this id, which the page must have.
 * @param {string} id
 */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Somebody else's text: hidden characters are escaped and marked, and right-to-left letters
 * cannot reorder what is around it.
 * @param {string} text
 */
export function untrusted(text) {
  const element = h("bdi", { class: "untrusted", dir: "ltr" });
  const parts = pieces(text);
  if (parts.length > MAX_PIECES) {
    element.append(printable(text));
    return element;
  }
  for (const piece of parts) {
    element.append(piece.escaped ? h("mark", { class: "escape" }, piece.text) : piece.text);
  }
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Attributes} [attributes]
 */
export function button(label, action, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * Saves text as a file, without a request.
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
