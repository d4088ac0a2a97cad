// An operator looks at each view, and cancels a job by keyboard; the one that waits starts, with no reload.
// usage: views.mjs LINK MARKUP, which job `first` has printed
import assert from "node:assert/strict";
import { button, link, play } from "./browser.mjs";

await play(async (page, address, markup) => {
  const hosts = new Set();
  page.on("request", (request) => hosts.add(new URL(request.url()).host));
  await page.goto(new URL(address).origin);
  await page.getByRole("heading", { name: "Sign in to berth" }).waitFor();
  await page.goto(address);
  let loads = 0;
  page.on("load", () => ++loads);

  await page.getByText("Simulated GPUs").waitFor();
  await page.locator(".node", { hasText: "0 of 4 free" }).press("Enter");
  await link(page.getByRole("dialog"), "job/first").first().waitFor();
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  assert.doesNotMatch(page.url(), /ticket/);

  // Leaving in the very moment in which the panel closes.
  await page.locator(".node").press("Enter");
  await page.getByRole("dialog").evaluate((dialog) => {
    location.assign("#/usage");
    dialog.dispatchEvent(new Event("close"));
  });
  assert.match(page.url(), /#\/usage$/);

  await link(page, "Queues").press("Enter");
  await page.getByRole("region", { name: "team" }).getByText("4 of 4").waitFor();
  await page.getByRole("row", { name: /second.*Waiting for quota.*\d:\d\d/ }).waitFor();

  await link(page, "Notebooks").press("Enter");
  await page.getByText("No notebooks yet").waitFor();
  await link(page, "New notebook").press("Enter");
  await page.locator("label", { hasText: markup }).getByText("None free").waitFor();
  await page.getByLabel("Name", { exact: true }).fill("No Such Name");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("letters, digits and -").waitFor();

  await link(page, "Jobs").press("Enter");
  await link(page, "first").press("Enter");
  await page.getByRole("region", { name: "Log" }).getByText(markup).waitFor();
  await page.getByRole("region", { name: "Events" }).getByText("with GPU 0,1,2,3").waitFor();
  assert.equal(await page.locator("main img").count(), 0);
  await button(page, "Cancel").press("Enter");
  await button(page, "Cancel it").press("Enter");
  await page.getByText("Cancelled", { exact: true }).first().waitFor();
  await page.getByRole("region", { name: "Log" }).getByText(markup).waitFor();
  await link(page, "Jobs").press("Enter");
  await page.getByRole("row", { name: /second.*Running/ }).waitFor();
  assert.equal(loads, 0);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button(page, "Switch between light and dark").press("Enter");
  assert.notEqual(await background(), light);
  await button(page, "Sign out").press("Enter");
  await page.goto(address);
  await page.getByText("This link has been used").waitFor();
  return [...hosts];
});
