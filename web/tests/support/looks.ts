import { expect, type Page } from "@playwright/test";
import { expectAccessible, settled } from "./checks";

export const looks = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: { colorScheme: "light", viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true },
} as const;

/** Keeps a screenshot of a view, and expects it to be accessible and to fit the screen without scrolling sideways. */
export async function inspect(page: Page, name: string) {
  await settled(page);
  await page.screenshot({ path: `screenshots/${name}.png`, fullPage: (await page.getByRole("dialog").count()) === 0 });
  const tooWide = await page
    .locator("html, .table-frame, .sheet-body")
    .evaluateAll((boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent.slice(0, 60)));
  expect.soft(tooWide, `what is too wide in ${name}`).toEqual([]);
  await expectAccessible(page);
}
