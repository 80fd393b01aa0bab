// Drives the browser verifier, as `make web` leaves it in out/web, through its own inputs.

import type { TestContext } from "node:test";
import type { Page } from "playwright-core";
import { inRepository } from "../../../examples/lib/repository.ts";
import { serveDirectory } from "./browser.ts";

export const PAGE_DIRECTORY: string = inRepository("out", "web");

/** A file's path, or its name and content. */
type Upload = string | { name: string; content: string | Buffer };

type FileInput =
  | `${"issuer" | "sdk" | "principal" | "approval" | "log" | "upstream"}Keys`
  | "receipts"
  | "disclosures"
  | "logCopy";

/** By the id of the input: files to choose, text to type, or a box to tick. */
export type PageInputs = Partial<Record<FileInput, Upload[]>> & {
  [id: string]: Upload[] | string | boolean | undefined;
};

interface ShownCheck {
  name: string;
  outcome: string;
  detail: string;
}

export interface ShownVerdict {
  file: string;
  ok: boolean;
  checks: ShownCheck[];
  /** The names of the checks that failed. */
  failed: string[];
  notes: string[];
}

/** Serves the page until the test ends, and opens it. */
export async function openVerifier(t: TestContext, page: Page, query = ""): Promise<string> {
  const origin = await serveDirectory(t, PAGE_DIRECTORY);
  await page.goto(`${origin}/${query}`);
  await settled(page);
  return origin;
}

export async function settled(page: Page): Promise<void> {
  await page.waitForFunction(() => document.querySelector("#output[aria-busy=false]"));
}

/** Adds to what the page already holds. */
export async function enter(page: Page, inputs: PageInputs): Promise<void> {
  for (const [id, value] of Object.entries(inputs)) {
    if (value === undefined) continue;
    const control = page.locator(`#${id}`);
    if (Array.isArray(value)) {
      const paths = value.filter((file) => typeof file === "string");
      const contents = value
        .filter((file) => typeof file !== "string")
        .map(({ name, content }) => ({ name, mimeType: "", buffer: Buffer.from(content) }));
      if (paths.length > 0) await control.setInputFiles(paths);
      if (contents.length > 0) await control.setInputFiles(contents);
      continue;
    }
    const folded = page.locator(`details:not([open]):has(#${id}) > summary`);
    if (await folded.count()) await folded.click();
    await (typeof value === "string" ? control.fill(value) : control.setChecked(value));
  }
}

/** What the page shows once it has finished, in its order: failures first. */
export async function shownVerdicts(page: Page): Promise<ShownVerdict[]> {
  await settled(page);
  for (const receipt of await page.locator("details.receipt").all()) {
    if ((await receipt.getAttribute("open")) === null) await receipt.locator("> summary").click();
    await receipt.locator("> div").waitFor();
  }
  return page.locator(".receipt").evaluateAll((receipts) =>
    receipts.map((receipt) => {
      const text = (parent: Element, selector: string) =>
        parent.querySelector(selector)?.textContent ?? "";
      const checks = [...receipt.querySelectorAll(".all-checks li")].map((row) => ({
        name: text(row, ".check-name"),
        outcome: text(row, ".outcome"),
        detail: text(row, ".detail"),
      }));
      return {
        file: text(receipt, ".origin bdi"),
        ok: text(receipt, ".verdict h2") === "Verified",
        checks,
        failed: checks.filter(({ outcome }) => outcome === "failed").map(({ name }) => name),
        notes: [...receipt.querySelectorAll(".notes li")].map((note) => note.textContent),
      };
    }),
  );
}

/** Opens the page, gives it `inputs`, and returns its verdict on each receipt. */
export async function verifyInPage(
  t: TestContext,
  page: Page,
  inputs: PageInputs,
): Promise<ShownVerdict[]> {
  await openVerifier(t, page);
  await enter(page, inputs);
  return shownVerdicts(page);
}
