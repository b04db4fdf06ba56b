import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test } from "../support/gateway";
import { button, editor, inDialog, saveDiff, shop, typeAfter } from "../support/steps";

test("the editor completes, marks a mistake, and merges with another's change", async ({ page, start }) => {
  const gateway = await start(shop);
  const original = gateway.onDisk();
  await gateway.open(page, "/config/yaml");
  await button(page, "Review").click();
  await expect(page.getByRole("dialog")).toContainText("Nothing to save");
  await inDialog(page, "Cancel").click();

  await typeAfter(page, "upstream: app", "\n    ");
  await page.keyboard.type("prio");
  await page.getByRole("option", { name: "priority" }).click();
  await page.keyboard.type("urgent");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("urgent");
  await expect(page.getByRole("button", { name: /^Line \d+: .*critical/ })).toBeVisible();
  await expectAccessible(page);
  await button(page, "Review").click();
  await expect(page.getByRole("alert")).toContainText("Nothing was saved");
  await inDialog(page, "Cancel").click();

  // What is typed outlasts a visit to another page.
  await page.getByRole("link", { name: "History" }).click();
  await page.getByRole("link", { name: "YAML (unsaved)" }).click();
  await editor(page).getByText("urgent").click();
  await page.keyboard.press("End");
  await page.keyboard.press("ControlOrMeta+Backspace");
  await page.keyboard.insertText("low");
  await gateway.set("limits.per-user.rate", "3/h");
  await button(page, "Review").click();
  await expect(page.getByRole("figure", { name: "The other change" })).toContainText("+    rate: 3/h");
  await inDialog(page, "Keep both changes").click();
  await saveDiff(page, "+    priority: low");
  expect(gateway.onDisk()).toBe(original.replace("2/h", "3/h").replace("upstream: app\n", "upstream: app\n    priority: low\n"));

  await typeAfter(page, "rate: 3/h", ", says one");
  await gateway.set("limits.per-user.rate", "4/h");
  await button(page, "Review").click();
  await inDialog(page, "Keep both changes").click();
  await expect(page.getByText("You both changed the same lines")).toBeVisible();
  await expect(editor(page)).toContainText(/<<<<<<< yours.*3\/h.*says one.*=======.*4\/h.*>>>>>>> revision 4/);
});
