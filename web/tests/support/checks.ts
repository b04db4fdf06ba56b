import AxeBuilder from "@axe-core/playwright";
import { expect, type Page, type Request } from "@playwright/test";

export async function expectAccessible(page: Page) {
  // There are no frames, so axe needs no second page to gather its results in.
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ["violations"] })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect
    .soft(
      serious.map(({ id, nodes }) => `${id}: ${nodes.map((node) => `${node.html} ${node.failureSummary}`).join("\n")}`),
      page.url(),
    )
    .toEqual([]);
}

/** Waits until a page has its heading, and none of its parts is still loading. */
export async function settled(page: Page) {
  await expect(page.locator("h1")).toBeAttached();
  await expect(page.getByText(/^(Loading|Looking|Checking)…/)).toHaveCount(0);
}

/** Returns the size, as it was sent, of all but the API's answers that opening a page loads. */
export async function firstLoadBytes(page: Page, open: () => Promise<unknown>): Promise<number> {
  const files: Request[] = [];
  page.on("request", (request) => request.url().includes("/api/") || files.push(request));
  await open();
  await settled(page);
  await page.evaluate(() => document.fonts.ready);
  const sizes = await Promise.all(files.map(async (file) => (await file.sizes()).responseBodySize));
  return sizes.reduce((a, b) => a + b);
}

/** Collects what no page may ever do: throw, break its content security policy, or ask another origin for anything. */
export function watchForFaults(page: Page): string[] {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("console", (message) => /Content Security Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => {
    const { origin } = new URL(request.url());
    if (!request.isNavigationRequest() && origin !== new URL(page.url()).origin) faults.push(`a request to ${origin}`);
  });
  return faults;
}
