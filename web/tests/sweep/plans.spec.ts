import { expect } from "@playwright/test";
import { test, tokens } from "../support/gateway";
import { inspect, looks } from "../support/looks";
import { button, card, inDialog } from "../support/steps";

const longName = "a-very-long-consumer-name+for.testing@example.com";

/** What the demo lacks: consumers, a quota, a shadow, a mirror, a rollout that stays under way, and long names. */
const plans = `
consumers:
  acme: { keys: [acme-key], tier: gold, group: partners, priority: high }
  ${longName}: { keys: [long-key, spare-key], group: [partners, ops] }
  idle: {}
limits:
  plan: { scope: global, key: consumer, rate: 20/h, tiers: { gold: { rate: 60/h } } }
  plan-next: { key: consumer, rate: 10/h, mode: shadow }
  monthly: { key: consumer, quota: 1000, per: month }
  exports: { concurrency: 4 }
upstreams:
  orders:
    releases: { stable: { endpoints: [SERVICE] }, v2: { endpoints: [SERVICE] } }
    canary: { baseline: stable, weights: { stable: 100, v2: 0 }, mirror: { release: v2, share: 100% } }
    breaker: {}
  invoices:
    releases: { stable: { endpoints: [SERVICE] }, v2: { endpoints: [SERVICE] } }
    canary: { baseline: stable, rollout: { candidate: v2, steps: [10%, 50%, 100%], hold: 1h } }
routes:
  invoices: { match: { prefix: /invoices }, upstream: invoices }
  orders:
    match: { host: [127.0.0.1, api.example.com], prefix: /orders, methods: [GET, POST] }
    upstream: orders
    auth: api_key
    allow: { groups: [partners] }
    limits: [plan, plan-next, monthly, exports]
  old: { match: { prefix: /old }, redirect: /new }
  ping: { match: { path: /ping }, reply: { body: pong } }
`;

/** Each view's address, and some text that shows that its figures have come. */
const views: Record<string, [string, RegExp]> = {
  overview: ["/", /limit plan refused 10 requests/],
  routes: ["/routes", /50 answered/],
  limits: ["/limits", /plan-next\s*shadow/],
  shadow: ["/limits/plan-next?key=acme", /Would newly refuse\s*30/],
  consumers: ["/consumers", /not in this period/],
  consumer: [`/consumers/${encodeURIComponent(longName)}`, /20 of 1,000/],
  releases: ["/releases", /running/],
  rollout: ["/releases/invoices", /Started at 10%/],
  mirror: ["/releases/orders", /100% is copied to v2/],
  story: ["/requests?id=acme-key-20", /it is a shadow/i],
  "new-route": ["/routes?add=routes", /monthly/],
};

for (const [look, options] of Object.entries(looks)) {
  test.describe(look, () => {
    test.use(options);

    test("the views of consumers, shadows, mirrors, edits and outages are accessible and fit the screen", async ({ page, start }) => {
      const gateway = await start(plans);
      for (let i = 0; i < 30; i++) {
        for (const key of ["acme-key", "long-key"]) await gateway.call(`/orders/${i}`, { "X-Api-Key": key, "X-Request-Id": `${key}-${i}` });
      }
      await gateway.call("/orders");
      for (const [name, [path, text]] of Object.entries(views)) {
        await gateway.open(page, path);
        await expect(page.getByRole("main")).toContainText(text);
        await inspect(page, `${look}/plans-${name}`);
      }

      await gateway.open(page, "/limits?edit=limits/plan");
      await page.getByLabel("Rate").fill("30/h");
      await gateway.set("limits.plan.rate", "25/h");
      await inDialog(page, "Review").click();
      await expect(page.getByRole("figure", { name: "The other change" })).toBeVisible();
      await inspect(page, `${look}/plans-conflict`);
      await inDialog(page, "Keep both changes").click();
      await inDialog(page, "Review").click();
      await expect(page.getByRole("figure", { name: "Your change" })).toContainText("30/h");
      await inspect(page, `${look}/plans-review`);
      await inDialog(page, "Save").click();
      await expect(page.getByRole("dialog")).toHaveCount(0);

      await gateway.open(page, "/", tokens.viewer);
      await expect(button(page, "Sign out")).toBeVisible();
      await inspect(page, `${look}/plans-viewer`);
      await gateway.stop();
      await expect(card(page, "Traffic")).toContainText("Stale, from");
      await inspect(page, `${look}/plans-lost`);
    });
  });
}
