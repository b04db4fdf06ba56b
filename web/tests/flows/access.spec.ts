import { chmodSync } from "node:fs";
import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { test, tokens } from "../support/gateway";
import { button, card, inDialog, saveDiff, shop } from "../support/steps";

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

test("a secret that is looked up or explained stays out of the address", async ({ page, start }) => {
  const gateway = await start(
    shop.replace("header:X-User-Id", "cookie:session").replace("limits:\n", "limits:\n  per-ip: { key: ip, rate: 5/h }\n"),
  );
  await gateway.call("/orders", { Cookie: "session=hush" });
  const lookUp = async (key: string) => {
    await page.getByLabel("Key", { exact: true }).fill(key);
    await button(page, "Look up").click();
  };
  await gateway.open(page, "/limits/per-user");
  await lookUp("hush");
  await expect(card(page, "Usage")).toContainText("1 of 2");
  await expect(page).toHaveURL(/\?key=id%3A[0-9a-f]+$/);

  await gateway.open(page, "/limits/per-ip");
  await lookUp("hush");
  await expect(page.getByRole("alert")).toContainText("has no address");
  await expect(page).toHaveURL(/per-ip$/);
  await lookUp("10.0.0.1");
  await expect(page).toHaveURL(/\?key=10.0.0.1$/);

  await gateway.open(page, "/explain");
  await page.getByLabel("URL or path").fill("http://me:hush@shop.test/orders?token=hush");
  await button(page, "Explain").click();
  await expect(page).toHaveURL(`${gateway.admin}/explain?url=${encodeURIComponent("http://shop.test/orders")}`);
});

test("a link's token is for its tab, and leaves the browser signed in until Sign out", async ({ page, start }) => {
  const gateway = await start(shop);
  await page.goto(gateway.admin);
  await page.getByLabel("Token").fill(tokens.colleague);
  await page.getByLabel("Stay signed in").check();
  await button(page, "Sign in").click();
  await gateway.open(page, "/limits", "outdated");
  await expect(page.getByLabel("Token")).toHaveAccessibleDescription("The node does not accept that token.");
  await page.reload();
  await expect(page.getByTitle("The name of your token")).toHaveText("colleague");
  await button(page, "Sign out").click();
  await expect(button(page, "Sign in")).toBeVisible();
});
