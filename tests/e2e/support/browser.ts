// Headless Chromium, for the tests of the pages in web/.

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import type { TestContext } from "node:test";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { inRepository } from "../../../examples/lib/repository.ts";
import { listenOnLoopback } from "./loopback.ts";

const DESKTOP = { viewport: { width: 1200, height: 860 } };
export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** Starts the browser, installing it first if need be. The caller closes it. */
export function launchBrowser(): Promise<Browser> {
  const executablePath = execFileSync(inRepository("tools/chromium/path.sh"), {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

export interface Profile {
  page: Page;
  /** Uncaught exceptions, and whatever a content security policy had to block. */
  problems: string[];
  /** The URL of every request that the profile has made. */
  requests: string[];
}

/** A blank page that shares no storage with any other, closed when the test ends. */
export async function newProfile(
  t: TestContext,
  browser: Browser,
  options: BrowserContextOptions = DESKTOP,
): Promise<Profile> {
  const context = await browser.newContext({ locale: "en-GB", timezoneId: "UTC", ...options });
  t.after(() => context.close());
  const problems: string[] = [];
  const requests: string[] = [];
  context.on("weberror", (error) => problems.push(error.error().message));
  context.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) problems.push(message.text());
  });
  context.on("request", (request) => requests.push(request.url()));
  return { page: await context.newPage(), problems, requests };
}

const MEDIA_TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

export function mediaType(file: string): string {
  return MEDIA_TYPES[extname(file)] ?? "application/octet-stream";
}

/** Serves a directory on loopback as any static host would, and returns its origin. */
export async function serveDirectory(t: TestContext, directory: string): Promise<string> {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url ?? "/", "http://127.0.0.1");
    const file = join(directory, pathname.replace(/\/$/, "/index.html"));
    const body = await readFile(file).catch(() => undefined);
    response.writeHead(body ? 200 : 404, { "content-type": mediaType(file) }).end(body);
  });
  const port = await listenOnLoopback(server);
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${port}`;
}
