// What `?sample=` and `?receipt=` open. These are the page's only requests for data.

/** @typedef {Record<string, File[]>} Files By input. */

/** The files of samples/, which examples/verifier-samples.ts writes. */
export const SAMPLES = new Map([
  ["approved", "A refund that two people approved"],
  ["refused", "The same approval, tried on a larger amount"],
  ["tampered", "A receipt edited after it was signed"],
  ["private", "A refund with its details withheld"],
  ["disclosed", "That refund, opened by a disclosure"],
]);

const RECEIPT_ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** The keys that a site may publish beside its receipts. */
const SITE_KEYS = {
  issuerKeys: "issuer.pub",
  principalKeys: "principal.pub",
  approvalKeys: "approver.pub",
  logKeys: "log.pub",
};

/**
 * Undefined if there is no such file. Some hosts say so with 403.
 * @param {URL} url
 */
async function get(url) {
  const response = await fetch(url, { mode: "same-origin", redirect: "error" }).catch(() => {
    throw new Error(`${url.pathname} did not load, or redirects.`);
  });
  if (response.status === 404 || response.status === 403) return undefined;
  if (!response.ok) throw new Error(`${url.pathname} did not load (HTTP ${response.status}).`);
  return response;
}

/**
 * @param {string} name
 * @returns {Promise<Files>}
 */
export async function fetchSample(name) {
  const response =
    SAMPLES.has(name) && (await get(new URL(`samples/${name}.json`, import.meta.url)));
  if (!response) throw new Error("There is no sample of that name.");
  /** @type {Record<string, Record<string, string>>} */
  const sample = await response.json();
  return Object.fromEntries(
    Object.entries(sample).map(([input, texts]) => [
      input,
      Object.entries(texts).map(([file, text]) => new File([text], file)),
    ]),
  );
}

/** @param {string} name */
function getFromSite(name) {
  return get(new URL(`/custody/${name}`, location.origin));
}

/**
 * Each key of a file that may hold several.
 * @param {string} name
 */
async function fetchKeys(name) {
  const text = await (await getFromSite(name))?.text();
  return (text?.split(/^(?=-----BEGIN )/m) ?? [])
    .filter((pem, _, all) => all.length === 1 || pem.startsWith("-----BEGIN "))
    .map((pem) => new File([pem], name));
}

/**
 * @param {string} id
 * @returns {Promise<Files>}
 */
export async function fetchReceipt(id) {
  if (!RECEIPT_ID.test(id)) throw new Error("The link does not hold a receipt's id.");
  const response = await getFromSite(`${id}.json`);
  if (!response) throw new Error(`This site has no receipt ${id}.`);
  const keys = await Promise.all(
    Object.entries(SITE_KEYS).map(async ([input, name]) => [input, await fetchKeys(name)]),
  );
  return {
    ...Object.fromEntries(keys),
    receipts: [new File([await response.blob()], `${id}.json`)],
  };
}
