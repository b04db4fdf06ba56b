import { chmodSync } from "node:fs";
import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test, tokens } from "../support/gateway";
import { button, inDialog, saveDiff, shop } from "../support/steps";

test("a viewer is refused and told why, as is an admin of read-only settings", async ({ page, start }) => {
  const gateway = await start(shop);
  await page.goto(`${gateway.admin}/limits/per-user?last=1h`);
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Token")).toHaveAccessibleDescription("The node does not accept that token.");
  await page.getByLabel("Token").fill(tokens.viewer);
  await page.keyboard.press("Enter");

  const why = "The token on-call has the role viewer, and changes need admin.";
  for (const name of ["Lift for all…", "Edit limit per-user"]) {
    await expect(button(page, name)).toBeDisabled();
    await expect(button(page, name)).toHaveAccessibleDescription(why);
    await button(page, name).press("Enter");
    await expect(page.getByRole("log")).toContainText(why);
    await expect(page.getByRole("dialog")).toHaveCount(0);
  }
  await expectAccessible(page);
  expect((await gateway.api("POST", "/limits/per-user/override", `{"unlimited": true, "for": "1h"}`, tokens.viewer)).status).toBe(403);

  // Only the fragment changes, so the page is not loaded anew.
  chmodSync(gateway.file, 0o444);
  await gateway.open(page, "/limits/per-user?last=1h");
  await expect(button(page, "Lift for all…")).toBeEnabled();
  await expect(button(page, "Edit limit per-user")).toHaveAccessibleDescription(/tidegate\.yaml.*read-only/);
  await expect(page).toHaveURL(`${gateway.admin}/limits/per-user?last=1h`);
});

test("an edit outlasts the removal of its token", async ({ page, start }) => {
  const gateway = await start(shop);
  await gateway.open(page, "/limits?edit=limits/per-user");
  await page.getByLabel("Burst").fill("7");
  await gateway.set("admin.token", "rotated-token");
  await page.getByLabel("Token", { exact: true }).fill("rotated-token");
  await page.keyboard.press("Enter");
  await inDialog(page, "Review").click();
  await inDialog(page, "Keep both changes").click();
  await inDialog(page, "Review").click();
  await saveDiff(page, "+    burst: 7");
});
