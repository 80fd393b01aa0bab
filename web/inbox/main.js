// The inbox: a list, one open request, and the loop that keeps both current.
//
// News from the service never moves a control. Rows keep their place and height, and in a request
// everything above the buttons is drawn once; what changes is on a line of its own, or below them.

import { button, byId, fill, h, untrusted } from "../shared/dom.js";
import { counted, duration, localTime, messageOf } from "../shared/text.js";
import { Api, ApiError } from "./api.js";
import {
  APPROVAL_TYPE,
  begunStatement,
  DENIAL_TYPE,
  lifetimeFor,
  MAX_REASON_BYTES,
  newStatement,
  readCall,
  USUAL_LIFETIME_MS,
} from "./approval.js";
import { Signer } from "./keys.js";
import * as render from "./render.js";

/** @typedef {import("./api.js").Detail} Detail */
/** @typedef {import("./api.js").Summary} Summary */
/** @typedef {import("./approval.js").Statement} Statement */

/**
 * @typedef {object} Session
 * @property {Api} api
 * @property {Signer} signer
 * @property {Map<string, string>} reasons Unsent reasons for denial, by request.
 * @property {Map<string, Statement>} begun Approvals begun on this page, by request and call.
 */

/** A new request's Approve waits this long, so that a press meant for the last view misses it. */
const ARMING_MS = 500;
const RETRY_MS = 1000;
/** The least time between polls, however fast the service answers. */
const POLL_MS = 100;

/** @param {number} milliseconds */
function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * Unlike `disabled`, this leaves the focus where it is. The control's action must check it.
 * @param {HTMLElement} control
 * @param {boolean} enabled
 */
function enable(control, enabled) {
  control.ariaDisabled = String(!enabled);
}

/**
 * What is known of a request that the service has dropped. If it was open, it may have run.
 * @template {Summary} Request
 * @param {Request} request
 * @returns {Request}
 */
function unlisted(request) {
  return render.isOpen(request) ? { ...request, status: "gone" } : request;
}

/** Open requests in the order they came, or settled ones with the latest first. */
class RequestList {
  #session;
  /** @type {Summary[]} Newest first. */
  #requests = [];
  /** @type {Map<string, { link: HTMLAnchorElement, request: Summary }>} */
  #rows = new Map();
  #showsOpen = true;
  #selected = "";
  #openTab = button("Open", () => this.tidy(true));
  #settledTab = button("Settled", () => this.tidy(false));
  #items = h("ul");
  #empty = h("p", { class: "empty muted" });

  /**
   * @param {Session} session
   * @param {HTMLElement} element
   */
  constructor(session, element) {
    this.#session = session;
    const tabs = h("div", { class: "tabs" }, this.#openTab, this.#settledTab);
    element.append(tabs, this.#items, this.#empty);
  }

  /**
   * Adds rows at the end. One that no longer belongs stays, with its new status, until `tidy`.
   * @param {Summary[]} requests
   */
  update(requests) {
    this.#requests = requests;
    const listed = new Set(requests.map(({ requestId }) => requestId));
    for (const [id, row] of this.#rows) {
      if (!listed.has(id)) row.request = unlisted(row.request);
    }
    for (const request of this.#showsOpen ? requests.toReversed() : requests) {
      const row = this.#rows.get(request.requestId);
      if (row) {
        row.request = request;
      } else if (render.isOpen(request) === this.#showsOpen) {
        const link = h("a", { href: `#${request.requestId}` });
        this.#rows.set(request.requestId, { link, request });
        this.#items.append(h("li", {}, link));
      }
    }
    const open = requests.filter(render.isOpen).length;
    fill(this.#openTab, `Open (${open})`);
    fill(this.#settledTab, `Settled (${requests.length - open})`);
    this.#openTab.ariaPressed = String(this.#showsOpen);
    this.#settledTab.ariaPressed = String(!this.#showsOpen);
    fill(this.#empty, this.#showsOpen ? "Nothing is waiting." : "Nothing in the last day.");
    this.#empty.hidden = this.#rows.size > 0;
    this.draw();
  }

  /** Lays the rows out afresh, which only the person's own action may cause. */
  tidy(showsOpen = this.#showsOpen) {
    this.#showsOpen = showsOpen;
    this.#rows.clear();
    this.#items.replaceChildren();
    this.update(this.#requests);
  }

  draw() {
    const { api, signer } = this.#session;
    for (const [id, { link, request }] of this.#rows) {
      fill(link, ...render.row(request, signer.keyid, api.now()));
      link.ariaCurrent = id === this.#selected ? "true" : null;
    }
  }

  /** @param {string} id */
  select(id) {
    this.#selected = id;
    this.draw();
  }

  /** @param {string} id Of the row to focus, if it is still there. */
  focus(id) {
    (this.#rows.get(id)?.link ?? (this.#showsOpen ? this.#openTab : this.#settledTab)).focus();
  }
}

/** One request, as it was when the person opened it, and their decision on it. */
class RequestView {
  #session;
  #call;
  #shown;
  #latest;
  #reopen;
  /** Counts fetches and decisions, so that a slow answer cannot undo a later one. */
  #asked = 0;
  #armed = false;
  #busy = false;
  /** @type {HTMLElement | undefined} Why the last decision was not recorded. */
  #failure;

  #standing = h("p", { class: "standing" });
  #repeat = h("input", { type: "checkbox" });
  #approveButton = button("Approve and sign", () => this.#approve(), {
    class: "primary",
    "aria-describedby": "terms",
  });
  #denyButton = button("Deny…", () => this.#toggleDenial(), { "aria-expanded": "false" });
  #reason = h("textarea", { id: "reason", rows: "3" });
  #sendDenial = button("Deny request", () => this.#deny(), { class: "danger" });
  #denial = h(
    "div",
    { class: "denial", hidden: true },
    h("label", { for: "reason" }, "Reason, for the other approvers"),
    this.#reason,
    this.#sendDenial,
  );
  #terms = h("p", { id: "terms", class: "small muted" });
  #news = h("div", { class: "news", role: "status" });
  #review = button("Review it again", () => this.#reopen(), { hidden: true });
  #signatures = h("section");
  #live = h("div", { class: "stack" }, this.#terms, this.#news, this.#review, this.#signatures);

  /**
   * @param {Session} session
   * @param {Detail} request
   * @param {import("./approval.js").Call} call
   * @param {() => void} reopen
   */
  constructor(session, request, call, reopen) {
    this.#session = session;
    this.#call = call;
    this.#shown = request;
    this.#latest = request;
    this.#reopen = reopen;
    this.id = request.requestId;

    this.#reason.value = session.reasons.get(this.id) ?? "";
    this.#reason.addEventListener("input", () => session.reasons.set(this.id, this.#reason.value));
    this.#repeat.checked = render.earlierRuns(request).length === 0;
    this.#repeat.addEventListener("change", () => this.draw());

    const open = render.isOpen(request);
    const details = render.callArguments(request, call);
    this.element = h(
      "article",
      { class: "card stack" },
      h("header", {}, this.#standing, ...render.callHeading(request, call)),
      render.repeatWarning(request),
      ...(open ? [details, this.#decision(), this.#live] : [this.#live, details]),
      render.identifiers(request, call),
    );
    if (this.#reason.value) this.#toggleDenial();
    this.draw();
    setTimeout(() => {
      this.#armed = true;
      this.draw();
    }, ARMING_MS);
  }

  #decision() {
    const unusual = this.#unusualExpiry(this.#shown);
    return h(
      "section",
      { class: "stack", "aria-label": "Your decision" },
      unusual !== undefined &&
        render.notice(
          "warn",
          "This approval lasts unusually long.",
          `It could be used at any time until ${localTime(new Date(unusual).toISOString())}.`,
        ),
      !this.#repeat.checked &&
        h("label", { class: "confirm" }, this.#repeat, "I mean for this call to run again"),
      h("div", { class: "buttons" }, this.#approveButton, this.#denyButton),
      this.#denial,
    );
  }

  /**
   * What an earlier signer began, if anything, or why it must not be signed.
   * @param {Detail} request
   * @returns {{ statement?: Statement, flaw?: string }}
   */
  #offered({ envelope }) {
    const { binding, flaw } = this.#call;
    if (!binding) return { flaw: flaw ?? "the service sent no arguments" };
    try {
      return envelope ? { statement: begunStatement(envelope, binding) } : {};
    } catch (error) {
      return { flaw: `what the service offers for signing is wrong: ${messageOf(error)}` };
    }
  }

  /** @param {Detail} request */
  #unusualExpiry(request) {
    const { statement } = this.#offered(request);
    const lifetime = statement ? statement.expiresAt - statement.issuedAt : 0;
    return lifetime > USUAL_LIFETIME_MS ? statement?.expiresAt : undefined;
  }

  /** Whether anything that the person may have weighed is no longer as it is shown. */
  #changed() {
    /** @param {Detail} request */
    const essentials = (request) => [
      request.principal,
      request.agent,
      request.tool,
      request.args,
      JSON.stringify(request.fields),
      JSON.stringify(render.earlierRuns(request).map((run) => run.receiptId)),
      this.#unusualExpiry(request),
    ];
    const shown = essentials(this.#shown);
    return essentials(this.#latest).some((value, i) => value !== shown[i]);
  }

  /** The latest news of the request, with its expiry applied even if the service is away. */
  #current() {
    const request = this.#latest;
    const over = render.isOpen(request) && Date.parse(request.expiresAt) <= this.#session.api.now();
    return over ? { ...request, status: /** @type {const} */ ("expired") } : request;
  }

  draw() {
    const { api, signer } = this.#session;
    const request = this.#current();
    const awaited = render.awaits(request, signer.keyid);
    const { statement, flaw } = awaited ? this.#offered(request) : {};
    const changed = awaited && this.#changed();
    const signable = awaited && !changed && !flaw;

    enable(this.#approveButton, signable && this.#armed && this.#repeat.checked && !this.#busy);
    enable(this.#denyButton, render.isOpen(request));
    enable(this.#sendDenial, render.isOpen(request) && !this.#busy);
    this.#review.hidden = !changed;

    const left = statement ? statement.expiresAt - api.now() : lifetimeFor(request);
    fill(this.#terms, `Approving lets exactly this call run once, within ${duration(left)}.`);
    this.#terms.hidden = !signable || !this.#denial.hidden;
    fill(this.#standing, render.badge(request, signer.keyid), render.timing(request, api.now()));
    fill(this.#signatures, ...render.signatures(request, signer.keyid));
    fill(
      this.#news,
      this.#failure?.cloneNode(true),
      changed && render.notice("warn", "This request changed while you were reading it."),
      !changed && flaw && render.notice("bad", "It cannot be approved:", untrusted(flaw), "."),
      render.outcome(request, signer.keyid),
    );
    // If the page got shorter while scrolled to its end, the buttons would slide down.
    if (render.isOpen(this.#shown)) this.#live.style.minHeight = `${this.#live.offsetHeight}px`;
  }

  async refresh() {
    const asked = ++this.#asked;
    const request = await this.#session.api.request(this.id).catch((error) => {
      if (!(error instanceof ApiError && error.status === 404)) throw error;
      return unlisted(this.#latest);
    });
    if (asked === this.#asked) this.#latest = request;
    this.draw();
  }

  #toggleDenial() {
    if (this.#denyButton.ariaDisabled === "true") return;
    this.#denial.hidden = !this.#denial.hidden;
    this.#denyButton.ariaExpanded = String(!this.#denial.hidden);
    if (!this.#denial.hidden) this.#reason.focus();
    this.draw();
  }

  /**
   * A second press after a failure signs the same bytes as the first. Were they new, a service
   * that only feigned the failure would hold two approvals.
   * @param {import("./approval.js").Binding} binding
   */
  #ownStatement(binding) {
    const { api, begun } = this.#session;
    const key = this.id + JSON.stringify(binding);
    const earlier = begun.get(key);
    if (earlier && earlier.expiresAt > Date.now()) return earlier;
    const statement = newStatement(binding, api.checkedNow(), lifetimeFor(this.#latest));
    begun.set(key, statement);
    return statement;
  }

  #approve() {
    const { binding } = this.#call;
    if (this.#approveButton.ariaDisabled !== "false" || !binding) return;
    this.#decide("approve", () => {
      const { envelope } = this.#latest;
      const statement = envelope ? begunStatement(envelope, binding) : this.#ownStatement(binding);
      return this.#session.signer.sign(APPROVAL_TYPE, statement.payload);
    });
  }

  #deny() {
    if (this.#sendDenial.ariaDisabled !== "false") return;
    this.#decide("deny", () => {
      const reason = this.#reason.value.trim().toWellFormed();
      const excess = new TextEncoder().encode(reason).length - MAX_REASON_BYTES;
      if (reason === "" || excess > 0) {
        this.#reason.focus();
        throw new Error(
          reason ? `the reason is ${counted(excess, "byte")} too long` : "give a reason",
        );
      }
      return this.#session.signer.seal(DENIAL_TYPE, { version: "0.1", requestId: this.id, reason });
    });
  }

  /**
   * One press makes one signature: nothing here tries again by itself.
   * @param {"approve" | "deny"} decision
   * @param {() => Promise<import("./keys.js").Envelope>} sign
   */
  async #decide(decision, sign) {
    this.#busy = true;
    this.#failure = undefined;
    this.draw();
    try {
      const envelope = await sign();
      const asked = ++this.#asked;
      const request = await this.#session.api.decide(this.id, decision, envelope);
      if (asked === this.#asked) this.#latest = request;
      else await this.refresh();
      if (decision === "deny") this.#session.reasons.delete(this.id);
    } catch (error) {
      this.#failure = failureNotice(error);
      if (error instanceof ApiError) await this.refresh().catch(() => {});
    }
    this.#busy = false;
    this.draw();
    this.#news.scrollIntoView({ block: "nearest" });
  }
}

/** @param {unknown} error Of a decision. */
function failureNotice(error) {
  const cause = untrusted(messageOf(error));
  if (!(error instanceof ApiError)) return render.notice("bad", "Nothing was signed:", cause, ".");
  if (error.status === 409) {
    const advice = ". Decide again if it still needs you.";
    return render.notice("warn", "The request moved on before your decision:", cause, advice);
  }
  return render.notice("bad", "The service did not confirm your decision:", cause, ".");
}

class Inbox {
  #session;
  #list;
  /** @type {"unknown" | "untrusted" | "trusted"} What the service last said of the key. */
  #access = "unknown";
  /** @type {Map<string, string>} The last summary of each request, as JSON. */
  #known = new Map();
  /** @type {RequestView | undefined} */
  #view;
  /** Counts changes of view, so that a slow one cannot replace a later one. */
  #visits = 0;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    this.#list = new RequestList(session, byId("list"));
    addEventListener("hashchange", () => this.#navigate());
    document.addEventListener("visibilitychange", () => document.hidden && this.#list.tidy());
    setInterval(() => {
      if (document.hidden) return;
      this.#list.draw();
      this.#view?.draw();
    }, 1000);
  }

  async watch() {
    /** @type {import("./api.js").Listing["version"] | undefined} */
    let version;
    for (;;) {
      try {
        const listing = await this.#session.api.list(version);
        await this.#receive(listing.requests, version === undefined);
        version = listing.version;
        showConnection("good", "Live");
        await sleep(POLL_MS);
      } catch (error) {
        version = undefined;
        this.#lose(error);
        await sleep(RETRY_MS);
      }
    }
  }

  /**
   * @param {Summary[]} requests
   * @param {boolean} afterGap Whether changes may have been missed.
   */
  async #receive(requests, afterGap) {
    const before = this.#known;
    this.#known = new Map(requests.map((request) => [request.requestId, JSON.stringify(request)]));
    this.#list.update(requests);
    const waiting = requests.filter((each) => render.awaits(each, this.#session.signer.keyid));
    document.title = waiting.length ? `(${waiting.length}) Approvals` : "Approvals";

    if (this.#access !== "trusted") {
      this.#access = "trusted";
      return this.#navigate();
    }
    if (waiting.some(({ requestId }) => !before.has(requestId))) {
      fill(
        byId("announcer"),
        `New request. ${counted(waiting.length, "request")} for you to decide.`,
      );
    }
    const id = location.hash.slice(1);
    if (!afterGap && before.get(id) === this.#known.get(id)) return;
    if (this.#view) await this.#view.refresh();
    else if (this.#known.has(id)) await this.#navigate();
  }

  /** @param {unknown} error */
  #lose(error) {
    if (error instanceof ApiError && error.code === "untrusted") {
      showConnection("warn", "Not trusted");
      if (this.#access === "untrusted") return;
      this.#access = "untrusted";
      this.#known.clear();
      this.#list.update([]);
      this.#list.tidy(true);
      document.title = "Approvals";
      this.#navigate();
      return;
    }
    showConnection("warn", "Reconnecting…");
    if (this.#access === "unknown" && location.hash !== "#key") {
      const cause = untrusted(messageOf(error));
      fill(byId("view"), render.message("The inbox cannot connect", "Still trying: ", cause, "."));
    }
  }

  /** Shows what the address asks for, as far as the key allows. */
  async #navigate() {
    const visit = ++this.#visits;
    const id = location.hash.slice(1);
    const trusted = this.#access === "trusted";
    const left = this.#view?.id ?? "";
    this.#view = undefined;
    this.#list.select(id);
    byId("list").hidden = !trusted;
    byId("back").hidden = !trusted;
    byId("main").className = "";

    if (this.#access === "untrusted" || id === "key") {
      show(render.keyCard(this.#session.signer, trusted));
    } else if (!trusted) {
      fill(byId("view"));
    } else if (/^[\da-f]{32}$/.test(id)) {
      fill(byId("view"), render.message("Opening the request…"));
      await this.#open(id, () => visit === this.#visits);
    } else {
      byId("main").className = "at-list";
      const text = "Agents wait here when a call needs a person's signature.";
      fill(byId("view"), render.message("Choose a request", text));
      this.#list.tidy();
      if (visit > 1) this.#list.focus(left);
    }
  }

  /**
   * @param {string} id
   * @param {() => boolean} wanted Whether the person is still waiting for it.
   */
  async #open(id, wanted) {
    const known = this.#known.get(id);
    try {
      const request = await this.#session.api.request(id);
      if (request.requestId !== id) throw new Error("the service sent another request");
      const call = await readCall(request);
      if (!wanted()) return;
      this.#view = new RequestView(this.#session, request, call, () => this.#navigate());
      show(this.#view.element);
    } catch (error) {
      if (!wanted()) return;
      show(
        error instanceof ApiError && error.status === 404
          ? render.message("No such request", "It has ended, or is not for your key.")
          : render.message("The request cannot be shown", untrusted(messageOf(error))),
      );
    }
    // A failure here is the loop's to notice and repair.
    if (known !== this.#known.get(id)) await this.#view?.refresh().catch(() => {});
  }
}

/** @param {HTMLElement} card */
function show(card) {
  byId("view").replaceChildren(card);
  scrollTo(0, 0);
  card.querySelector("h2")?.focus({ preventScroll: true });
}

/**
 * @param {import("./render.js").Tone} tone
 * @param {string} text
 */
function showConnection(tone, text) {
  fill(byId("connection"), h("span", { class: tone }, text));
}

async function start() {
  // A static host may send no frame-ancestors, and a <meta> policy cannot hold one.
  if (top !== self) throw new Error("It does not work inside another page.");
  if (!isSecureContext) throw new Error("Browsers only sign on HTTPS or localhost.");
  const signer = await Signer.load().catch((error) => {
    throw new Error(`This browser cannot make and keep an Ed25519 key: ${messageOf(error)}`);
  });
  const service = document.querySelector("meta[name=custody-service]")?.getAttribute("content");
  const api = new Api(service ?? "", signer);
  new Inbox({ api, signer, reasons: new Map(), begun: new Map() }).watch();
}

start().catch((error) => show(render.message("The inbox cannot start", messageOf(error))));
