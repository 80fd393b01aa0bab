// Runs the WebAssembly module, off the page's thread.

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {() => void} _initialize
 * @property {(size: number) => number} malloc
 * @property {(question: number) => number} CustodyVerify
 */

const ENOSYS = 52;

/**
 * The module gets no system: whatever its C library asks for is "not implemented".
 * @param {WebAssembly.Module} module
 */
function importsOf(module) {
  /** @type {Record<string, WebAssembly.ModuleImports>} */
  const imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    imports[from] ??= {};
    imports[from][name] = () => ENOSYS;
  }
  return imports;
}

/**
 * Each question gets a new instance, so no memory or secret outlasts its answer.
 * @param {WebAssembly.Module} module
 * @param {import("./types.js").Question} question
 */
async function ask(module, question) {
  const instance = await WebAssembly.instantiate(module, importsOf(module));
  const core = /** @type {Exports} */ (/** @type {unknown} */ (instance.exports));
  core._initialize();
  const bytes = new TextEncoder().encode(`${JSON.stringify(question)}\0`);
  const address = core.malloc(bytes.length);
  if (address === 0) throw new Error("it ran out of memory");
  new Uint8Array(core.memory.buffer).set(bytes, address);
  const start = core.CustodyVerify(address);
  const answer = new Uint8Array(core.memory.buffer, start);
  return JSON.parse(new TextDecoder().decode(answer.subarray(0, answer.indexOf(0))));
}

addEventListener("message", ({ data: { module, question } }) => {
  ask(module, question).then(
    (answer) => postMessage({ answer }),
    (error) => postMessage({ error: String(error.message) }),
  );
});

export {};
