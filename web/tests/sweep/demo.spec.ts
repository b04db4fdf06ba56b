import { expect, test } from "@playwright/test";
import { watchForFaults } from "../support/checks";
import { inspect, looks } from "../support/looks";
import { type Process, tidegate } from "../support/process";

const views = {
  overview: "/",
  "overview-day": "/?last=24h",
  routes: "/routes",
  route: "/routes/search",
  "route-form": "/routes?edit=routes/search",
  requests: "/requests",
  explain: "/explain?url=/products",
  limits: "/limits",
  limit: "/limits/per-user",
  upstreams: "/upstreams",
  shedder: "/upstreams/search",
  breaker: "/upstreams/payments",
  models: "/models",
  "models-group": "/models?group=marketing&by=consumer",
  budget: "/limits/spend?key=analyst",
  consumer: "/consumers/copywriter",
  releases: "/releases",
  weights: "/releases/catalog",
  rollback: "/releases/reviews",
  results: "/releases/basket",
  consumers: "/consumers",
  config: "/config",
  yaml: "/config/yaml?at=limits",
  history: "/config/history",
  nodes: "/config/nodes",
};

test.describe.configure({ mode: "default" });

let demo: Process;
let [origin, fragment] = ["", ""];

test.beforeAll(async () => {
  demo = tidegate("demo", "--for", "40m");
  [origin = "", fragment = ""] = await demo.printed(/console +(\S+)\/(#token=\S+)/);
  // By then there has been a flood, an overload, an outage and a rollback, and another rollout is beginning.
  await demo.printed(/basket v2 is sound/);
});

test.afterAll(() => demo.stop("SIGINT"));

for (const [look, options] of Object.entries(looks)) {
  test.describe(look, () => {
    test.use(options);

    test("every view under the demo's traffic is accessible and fits the screen", async ({ page }) => {
      const faults = watchForFaults(page);
      await page.goto(origin);
      await inspect(page, `${look}/sign-in`);
      for (const [name, path] of Object.entries(views)) {
        await page.goto(origin + path + fragment);
        await inspect(page, `${look}/${name}`);
      }
      await page.goto(`${origin}/requests?reason=rate_limited`);
      await page.getByRole("button", { name: "Pause" }).click();
      await page.getByRole("table").getByRole("link").first().click();
      await expect(page.getByRole("button", { name: "Lift the limit…" })).toBeVisible();
      await inspect(page, `${look}/story`);
      await page.getByRole("button", { name: "Lift the limit…" }).click();
      await inspect(page, `${look}/lift`);
      await page.goto(`${origin}/requests?model=tide-large`);
      await page.getByRole("button", { name: "Pause" }).click();
      await page.getByRole("table").getByRole("link").first().click();
      await expect(page.getByRole("dialog")).toContainText("tokens in");
      await inspect(page, `${look}/model-story`);
      expect(faults).toEqual([]);
    });
  });
}
