// The page's inputs. Each has the name that a trust file gives it, where it has one.

import { button, byId, h, untrusted } from "../shared/dom.js";
import { counted, shortKeyid } from "../shared/text.js";
import { hold, withoutRepeats } from "./files.js";

/** @import { Held, Source } from "./files.js" */
/** @import { Tally } from "./tally.js" */
/** @import { Question } from "./types.js" */

/** Receipts that are added in greater numbers stay on disk, and are read for each check. */
const MAX_RECEIPTS_KEPT = 100;

/**
 * @typedef {object} Spec
 * @property {string} name
 * @property {"files" | "file" | "text" | "secret" | "switch"} kind
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [flag] The CLI's, by which the notes of a report refer to it.
 */

/** @type {(kind: Spec["kind"], name: string, label: string, flag?: string, hint?: string) => Spec} */
const spec = (kind, name, label, flag, hint) => ({ kind, name, label, flag, hint });

/** @type {{ title: string, hint?: string, folded?: boolean, specs: Spec[] }[]} */
const GROUPS = [
  {
    title: "Evidence",
    specs: [spec("files", "receipts", "Receipts", "", "Drop them anywhere")],
  },
  {
    title: "Keys that you trust",
    hint: "Get them from their owners. A key counts only in the role that you give it.",
    specs: [
      spec("files", "issuerKeys", "Issuer keys", "--issuer-key", "The gateway's"),
      spec("files", "principalKeys", "Principal keys", "--principal-key", "Who may sign grants"),
      spec("files", "approvalKeys", "Approval keys", "--approval-key", "Who may approve calls"),
      spec("files", "logKeys", "Log keys", "--log-key", "If the log signs for itself"),
    ],
  },
  {
    title: "Open withheld values",
    folded: true,
    specs: [
      spec("files", "disclosures", "Disclosures", "--disclose", "Values and their salts"),
      spec("secret", "captureKey", "Capture key", "--capture-key-env", "In hex or base64"),
    ],
  },
  {
    title: "Check the log",
    folded: true,
    specs: [
      spec("file", "logCopy", "Log copy", "--log", "To recompute the root from"),
      spec("switch", "requireSingleUse", "Require single use", "--require-single-use"),
      spec("text", "logId", "Log id", "--log-id", "Every tree head must name it"),
    ],
  },
  {
    title: "Other signers",
    folded: true,
    specs: [
      spec("files", "sdkKeys", "SDK keys", "--sdk-key", "May not pose as a gateway"),
      spec("files", "upstreamKeys", "Upstream keys", "--upstream-key", "Tools that sign results"),
      spec("secret", "stripeSecret", "Stripe webhook secret", "--stripe-secret-env"),
      spec("secret", "githubSecret", "GitHub webhook secret", "--github-secret-env"),
    ],
  },
  {
    title: "Set the bar",
    folded: true,
    specs: [
      spec("switch", "requireStrict", "Require a strict gateway", "--require-strict"),
      spec("switch", "requireProven", "Require every check proven", "--require-proven"),
      spec("switch", "requireUpstream", "Require the upstream's signature", "--require-upstream"),
      spec("switch", "requireWholeBinding", "Require deliveries to bind a whole value"),
      spec(
        "text",
        "requireApprovers",
        "Required approvers",
        "--require-approvers",
        "Such as stripe.refund=2, *=1",
      ),
      spec("text", "maxApprovalLifetime", "Longest approval lifetime", "", "In seconds"),
    ],
  },
];

export const SPECS = GROUPS.flatMap((group) => group.specs);

/**
 * Shows an input and puts the cursor in it.
 * @param {string} name
 */
export function reveal(name) {
  const control = byId(name);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  control.scrollIntoView({ block: "center" });
}

/**
 * @param {HTMLElement} target
 * @param {(files: File[]) => unknown} take
 */
function acceptDrops(target, take) {
  target.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    target.classList.add("dropping");
  });
  target.addEventListener("dragleave", () => target.classList.remove("dropping"));
  target.addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    target.classList.remove("dropping");
    take([...event.dataTransfer.files]);
  });
}

export class Inputs {
  /** @type {Map<string, Held[]>} */
  #files = new Map();
  /** @type {Map<string, HTMLInputElement>} */
  #settings = new Map();
  #onChange;
  /** @type {Map<string, string>} The name of a file that holds each key, by its id. */
  keyNames = new Map();
  /** How many additions are still being read. */
  reading = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    const groups = GROUPS.map(({ title, hint, folded, specs }) =>
      h(
        folded ? "details" : "div",
        { class: "group" },
        h(folded ? "summary" : "h2", {}, title),
        hint && h("p", { class: "hint" }, hint),
        ...specs.map((spec) => this.#control(spec)),
      ),
    );
    const clear = button("Clear everything", () => this.clear(), { id: "clear", class: "link" });
    byId("inputs").append(...groups, h("div", { class: "group" }, clear));
    acceptDrops(document.documentElement, (files) => this.add("receipts", files));
  }

  /** @param {string} name */
  held(name) {
    return this.#files.get(name) ?? [];
  }

  /**
   * Whether any file came from there.
   * @param {Source} source
   */
  has(source) {
    return [...this.#files.values()].flat().some((file) => file.source === source);
  }

  /**
   * @param {string} name
   * @param {File[]} files
   * @param {Source} [source]
   */
  async add(name, files, source = "user") {
    // A sample's keys must not stay behind to vouch for real receipts.
    if (name === "receipts" && source === "user" && this.has("sample")) this.#dropSample();
    this.reading++;
    this.#onChange();
    // Whoever selects all of a receipts directory gets its authorizations too.
    const wanted = files.filter((file) => !file.name.endsWith(".authorization.json"));
    const keep = name !== "receipts" || wanted.length <= MAX_RECEIPTS_KEPT;
    const added = await Promise.all(
      (wanted.length > 0 ? wanted : files).map((file) => hold(file, source, keep)),
    );
    if (SPECS.find((spec) => spec.name === name)?.kind === "file") {
      this.#files.set(name, added.slice(-1));
    } else {
      const fresh = await withoutRepeats(this.held(name), added);
      this.#files.set(name, [...this.held(name), ...fresh]);
    }
    byId(name).closest("details")?.setAttribute("open", "");
    this.reading--;
    this.#onChange();
  }

  /**
   * @param {string} name
   * @param {Held} file
   */
  remove(name, file) {
    const others = this.held(name).filter((other) => other !== file);
    this.#files.set(name, others);
    byId(name).focus({ preventScroll: true });
    this.#onChange();
  }

  clear() {
    for (const name of this.#files.keys()) this.#files.set(name, []);
    for (const control of this.#settings.values()) {
      control.checked = false;
      control.value = "";
    }
    history.replaceState(null, "", location.pathname);
    this.#onChange();
  }

  /** @returns {Question} All but the receipts. */
  question() {
    const files = [...this.#files]
      .filter(([name]) => name !== "receipts")
      .map(([name, held]) => [name, held.map((file) => file.content?.base64 ?? "")]);
    const settings = [...this.#settings].map(([name, control]) => [
      name,
      control.type === "checkbox" ? control.checked : control.value.trim(),
    ]);
    return { files: Object.fromEntries(files), settings: Object.fromEntries(settings) };
  }

  /**
   * Lists each file with its key ids, and puts each problem beside its input.
   * @param {Tally} tally Of the current inputs.
   */
  show(tally) {
    this.keyNames = new Map(
      tally.keys.map(({ input, index, keyid }) => [keyid, this.held(input)[index]?.name ?? ""]),
    );
    for (const [name, held] of this.#files) {
      // Receipts are listed with their verdicts, where there are any.
      const rows =
        name === "receipts" && (tally.total > 1 || held.length > MAX_RECEIPTS_KEPT)
          ? [h("li", { class: "muted" }, counted(held.length, "file"))]
          : held.map((file, index) => this.#row(name, file, index, tally));
      byId(`${name}-held`).replaceChildren(...rows);
    }
    for (const [name, control] of this.#settings) {
      const problem = tally.problems.find(({ input }) => input === name);
      control.setAttribute("aria-invalid", String(problem !== undefined));
      byId(`${name}-problem`).textContent = problem?.message ?? "";
    }
  }

  #dropSample() {
    for (const [name, held] of this.#files) {
      const own = held.filter((file) => file.source !== "sample");
      this.#files.set(name, own);
    }
    history.replaceState(null, "", location.pathname);
  }

  /**
   * @param {string} name
   * @param {Held} file
   * @param {number} index
   * @param {Tally} tally
   */
  #row(name, file, index, { keys, problems }) {
    /** @param {{ input: string, index: number }} place */
    const isHere = (place) => place.input === name && place.index === index;
    const problem = file.content?.problem ?? problems.find(isHere)?.message;
    return h(
      "li",
      {},
      h("span", { class: "file-name" }, untrusted(file.name)),
      ...keys.filter(isHere).map(({ keyid }) => h("code", { title: keyid }, shortKeyid(keyid))),
      button("×", () => this.remove(name, file), {
        class: "remove",
        "aria-label": `Remove ${file.name}`,
      }),
      problem && h("p", { class: "problem" }, untrusted(problem)),
    );
  }

  /** @param {Spec} spec */
  #control(spec) {
    return spec.kind === "files" || spec.kind === "file" ? this.#slot(spec) : this.#setting(spec);
  }

  /** @param {Spec} spec */
  #slot({ name, kind, label, hint }) {
    this.#files.set(name, []);
    const control = h("input", {
      id: name,
      type: "file",
      multiple: kind === "files",
      class: "visually-hidden",
    });
    control.addEventListener("change", () => {
      const files = [...(control.files ?? [])];
      control.value = "";
      if (files.length > 0) this.add(name, files);
    });
    const words = h("span", {}, h("strong", {}, label), h("span", { class: "hint" }, hint));
    const slot = h(
      "div",
      { class: "slot" },
      h("label", {}, control, words, h("span", { class: "choose" }, "Choose")),
      h("ul", { id: `${name}-held` }),
    );
    acceptDrops(slot, (files) => this.add(name, files));
    return slot;
  }

  /** @param {Spec} spec */
  #setting({ name, kind, label, hint }) {
    // A secret is masked by CSS: browsers offer to save a password field to an account, and a
    // spelling checker may send text away.
    const control = h("input", {
      id: name,
      type: kind === "switch" ? "checkbox" : "text",
      class: kind,
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      "aria-describedby": `${name}-problem`,
    });
    control.addEventListener("input", this.#onChange);
    this.#settings.set(name, control);
    const words = h("span", {}, label, hint && h("span", { class: "hint" }, hint));
    return h(
      "div",
      { class: "setting" },
      h("label", {}, ...(kind === "switch" ? [control, words] : [words, control])),
      h("p", { id: `${name}-problem`, class: "problem" }),
    );
  }
}
