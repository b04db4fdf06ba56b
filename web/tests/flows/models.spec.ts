import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect } from "@playwright/test";
import { expectAccessible } from "../support/checks";
import { type Gateway, test } from "../support/gateway";
import { button, card, inDialog, shop } from "../support/steps";

/** It throttles the model `busy`, and answers any other with 25 tokens of input and 15 of output. */
const provider = createServer(async (request, response) => {
  const { model } = (await json(request)) as { model: string };
  if (model === "busy") response.writeHead(429, { "Retry-After": "50" });
  else
    response.writeHead(200, { "Content-Type": "application/json", "X-Ratelimit-Limit-Tokens": 9000, "X-Ratelimit-Remaining-Tokens": 8960 });
  response.end(JSON.stringify({ choices: [], usage: { prompt_tokens: 25, completion_tokens: 15 } }));
});

test.beforeAll(() => once(provider.listen(0, "127.0.0.1"), "listening"));
test.afterAll(() => provider.close());

// A call costs 0.55, and sets aside more than the 0.45 that the first leaves.
const settings = () => `
llm: { prices: { "*": { input: 10000, output: 20000 } } }
consumers: { acme: { keys: [acme-key], group: ml }, solo: { keys: [solo-key] } }
limits: { spend: { unit: money, key: consumer, quota: 1, per: month } }
upstreams:
  models: { endpoints: ["http://127.0.0.1:${(provider.address() as AddressInfo).port}"], llm: { provider: openai, api_key: sk-one } }
routes: { chat: { match: { prefix: /v1 }, upstream: models, auth: api_key, limits: [spend] } }
`;

const chat = (model: string) => JSON.stringify({ model, max_tokens: 30, messages: [{ role: "user", content: "A secret prompt" }] });

async function ask(gateway: Gateway, consumer: string, model: string, id = "any") {
  const headers = { "X-Api-Key": `${consumer}-key`, "X-Request-Id": id };
  const response = await fetch(`${gateway.url}/v1/chat/completions`, { method: "POST", headers, body: chat(model) });
  await response.text();
  return response.status;
}

test("from a model's spend to its consumer, the call's story and a top-up in money", async ({ page, start }) => {
  const gateway = await start(settings());
  const markup = "<b>bold</b>";
  expect([await ask(gateway, "acme", "big", "first"), await ask(gateway, "acme", "big")]).toEqual([200, 429]);
  expect([await ask(gateway, "solo", "busy"), await ask(gateway, "solo", markup)]).toEqual([429, 200]);

  await gateway.open(page, "/models");
  await expect(card(page, "Calls")).toContainText(/Calls4.*Input tokens50.*Spend1\.10/);
  await expect(card(page, "By model").getByRole("link")).toHaveText([/big|bold/, /big|bold/, "(unserved)"]);
  await expect(page.getByRole("link", { name: markup })).toBeVisible();
  const accounts = card(page, "Providers' accounts").getByRole("row");
  await expect(accounts.nth(1)).toContainText(/busy.*throttled.*rests until/);
  await expect(accounts.filter({ hasText: "big" })).toContainText(/8,960 of 9,000.*ready/);
  await expectAccessible(page);

  await page.getByRole("link", { name: "big" }).click();
  await page.reload();
  await expect(card(page, "By consumer").getByRole("row").nth(1)).toContainText(/^acme210.*0\.55$/);
  await expect(card(page, "By consumer")).not.toContainText("solo");
  await button(page, "model big").click();
  await button(page, "Group").click();
  await expect(card(page, "By group")).toContainText("no group");

  await gateway.open(page, "/requests?model=big&id=first");
  await expect(page.getByRole("dialog")).toContainText(/Model big.*of 1\.00 in money used.*25 tokens in, and 15 out.*The spend is 0\.55/);

  await gateway.open(page, "/limits/spend?key=acme");
  await expect(card(page, "Usage")).toContainText("0.55 of 1.00");
  await card(page, "Usage").getByRole("button", { name: "Top up…" }).click();
  await page.getByLabel("Amount, in money").fill("0.25");
  await inDialog(page, "Top up").click();
  await expect(card(page, "Usage")).toContainText("0.30 of 1.00");
  expect(await ask(gateway, "acme", "big")).toBe(200);
});

test("explain takes a call's body, and keeps it out of the address", async ({ page, start }) => {
  const gateway = await start(settings());
  await gateway.open(page, "/explain");
  await page.getByLabel("URL or path").fill("/v1/chat/completions");
  await page.getByLabel("As the consumer").fill("acme");
  await page.getByLabel("Body").fill(chat("big"));
  await button(page, "Explain").click();
  await expect(card(page, "What would happen")).toContainText(/passed on to models.*Model big.*It sets aside 0\.6\d+ in money/);
  expect(page.url()).not.toContain("secret");
});

test("without a provider, the page of models says how to add one", async ({ page, start }) => {
  await (await start(shop)).open(page, "/models");
  await expect(page.getByRole("main")).toContainText("No upstream is a provider of language models");
  await expectAccessible(page);
});
