// The page's handle on core/verify. All of it loads at once, so the page then works offline.

/** @import { Answer, Question } from "./types.js" */

function startWorker() {
  const url = new URL("worker.js", import.meta.url).href;
  const policy = Reflect.get(globalThis, "trustedTypes")?.createPolicy("worker", {
    createScriptURL: () => url,
  });
  return new Worker(policy?.createScriptURL("") ?? url, { type: "module" });
}

async function compile() {
  const response = await fetch(new URL("verifier.wasm", import.meta.url));
  if (!response.ok) throw new Error(`verifier.wasm did not load (HTTP ${response.status})`);
  return WebAssembly.compile(await response.arrayBuffer());
}

export class Core {
  #worker = startWorker();
  #module = compile();
  /** @type {Promise<never>} */
  #broken = new Promise((_, reject) => {
    this.#worker.addEventListener("error", () => reject(new Error("worker.js did not load")));
  });

  /**
   * Takes one question at a time.
   * @param {Question} question
   * @returns {Promise<Answer>}
   */
  async ask(question) {
    const module = await this.#module;
    const reply = new Promise((resolve, reject) => {
      this.#worker.onmessage = ({ data }) =>
        data.answer ? resolve(data.answer) : reject(new Error(data.error));
    });
    this.#worker.postMessage({ module, question });
    return Promise.race([reply, this.#broken]);
  }
}
