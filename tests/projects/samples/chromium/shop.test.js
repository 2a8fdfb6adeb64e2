import assert from "node:assert";
import test from "node:test";
import { chromium } from "playwright-core";
import { createServer } from "vite";

test("a click buys", async (t) => {
  const server = await (await createServer()).listen();
  t.after(() => server.close());
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium-headless-shell", timeout: 0 });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(0);
  await page.goto(server.resolvedUrls.local[0]);
  await page.click("button");
  assert.equal(await page.textContent("button"), "Bought");
});
