// Someone follows two links in one browser, looks at deleting a notebook, and signs out while offline.
// Gives the status that each of the two tokens then gets. usage: sign-out.mjs LINK LINK
import assert from "node:assert/strict";
import { button, link, play } from "./browser.mjs";

await play(async (page, ...links) => {
  const tokens = [];
  for (const address of links) {
    await page.goto(address);
    await page.waitForFunction((old) => (localStorage.getItem("berth.token") ?? old) !== old, tokens.at(-1) ?? "");
    tokens.push(await page.evaluate(() => localStorage.getItem("berth.token")));
  }
  await link(page, "Notebooks").click();
  await button(page, "Delete").click();
  await page.getByRole("checkbox").check();
  const dialog = await page.getByRole("dialog").innerText();
  assert.match(dialog, /All files of \w+ in the workspace .*lab-workspace are deleted/);
  assert.doesNotMatch(dialog, /is kept/);
  await button(page, "Keep it").click();

  await page.context().setOffline(true);
  await button(page, "Sign out").click();
  const notice = page.getByText("sign-out is not complete");
  await notice.waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /berth_/);
  await page.context().setOffline(false);
  await notice.waitFor({ state: "hidden" });
  const ask = (token) =>
    fetch("/api/v1/session", { headers: { Authorization: `Bearer ${token}` } }).then((answer) => answer.status);
  return Promise.all(tokens.map((token) => page.evaluate(ask, token)));
});
