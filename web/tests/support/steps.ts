import { expect, type Locator, type Page } from "@playwright/test";

export const shop = `
# Who may call, and how often.
limits:
  per-user:
    key: header:X-User-Id
    rate: 2/h   # low on purpose
    headers: false
upstreams:
  app:
    endpoints: [SERVICE]
    shed: adaptive
    breaker: {}
routes:
  orders:
    match: { prefix: /orders }   # the shop's own
    upstream: app
    limits: [per-user]
    reply_headers: { set: { X-Shop: open } }
`;

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

export const inDialog = (page: Page, name: string) => page.getByRole("dialog").last().getByRole("button", { name, exact: true });

export const card = (page: Page, name: string | RegExp) => page.getByRole("region", { name });

/** Presses Tab until a control has the focus. */
export async function tabTo(control: Locator) {
  const isFocused = () => control.evaluate((element) => element === document.activeElement);
  for (let presses = 0; presses < 30 && !(await isFocused()); presses++) await control.page().keyboard.press("Tab");
  await expect(control).toBeFocused();
}

/** Saves the change whose diff is shown, if that has some text. */
export async function saveDiff(page: Page, text: string, verb = "Save") {
  await expect(page.getByRole("figure", { name: "Your change" })).toContainText(text);
  await inDialog(page, verb).click();
  await expect(page.getByRole("figure", { name: "Your change" })).toBeHidden();
  await expect(page.getByRole("log")).toContainText("Saved as revision");
}

export const editor = (page: Page) => page.getByRole("textbox", { name: "The settings, as YAML" });

/** Types at the end of the editor's line that has some text. */
export async function typeAfter(page: Page, line: string, text: string) {
  await editor(page).locator(".cm-line", { hasText: line }).click();
  await page.keyboard.press("End");
  await page.keyboard.insertText(text);
}
