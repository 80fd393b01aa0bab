// A person at the web inbox.

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { newProfile, type Profile } from "./browser.ts";

export class Person {
  readonly page: Page;
  readonly problems: string[];
  readonly requests: string[];

  private constructor({ page, problems, requests }: Profile) {
    this.page = page;
    this.problems = problems;
    this.requests = requests;
  }

  /** Opens `url` in a profile of their own, which has yet to make a key. */
  static async at(
    t: TestContext,
    browser: Browser,
    url: string,
    options?: BrowserContextOptions,
  ): Promise<Person> {
    const person = new Person(await newProfile(t, browser, options));
    await person.page.goto(url);
    return person;
  }

  /** The open request. */
  get request(): Locator {
    return this.page.getByRole("article");
  }

  get rows(): Locator {
    return this.page.getByRole("navigation").getByRole("link");
  }

  get approveButton(): Locator {
    return this.button("Approve and sign");
  }

  get reason(): Locator {
    return this.page.getByRole("textbox", { name: "Reason" });
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name });
  }

  sees(text: string | RegExp): Promise<void> {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  /** Follows a link to a request, and waits until that one is shown. */
  async open(link: string): Promise<void> {
    await this.page.goto(link);
    await this.request.getByText(new URL(link).hash.slice(1)).waitFor();
  }

  /** The PEM text that the page shows while the key is not trusted, or under "Your key". */
  async publicKey(): Promise<string> {
    return (await this.page.locator("#public-key").textContent()) ?? "";
  }

  /** Each argument's name and value, as displayed. */
  async shownArguments(): Promise<[string, string][]> {
    await this.request.waitFor();
    const names = await this.request.locator(".arguments dt").allTextContents();
    const values = await this.request.locator(".arguments dd > code").allTextContents();
    return names.map((name, i) => [name, values[i] ?? ""]);
  }

  async deny(reason: string): Promise<void> {
    await this.button("Deny…").click();
    await this.reason.fill(reason);
    await this.button("Deny request").click();
  }

  async assertFocused(locator: Locator): Promise<void> {
    await locator.and(this.page.locator(":focus")).waitFor();
  }

  async assertFitsItsWidth(): Promise<void> {
    const width = await this.page.evaluate(() => document.documentElement.scrollWidth);
    assert.equal(width, this.page.viewportSize()?.width);
  }
}
