// A researcher looks into one job. usage: job.mjs STORY LINK
import { berth, button, downloaded, fact, go, link, playOne, region, textOf } from "./browser.mjs";

await playOne({
  async failedRank(page) {
    await go(page, "jobs/job/default/gang");
    await region(page, "Log")
      .getByText(/^rank \d/)
      .waitFor();
    await fact(page, "GPUs", "48 \\(6 × 8\\)");
    return [
      await textOf(page.locator(".log").first()),
      await page.getByLabel("Pod", { exact: true }).locator("option").allInnerTexts(),
    ];
  },

  async noForecast(page) {
    await go(page, "jobs/job/default/late");
    await page.getByText("No likely start").waitFor();
    return textOf(page.locator(".why"));
  },

  async ended(page) {
    await go(page, "jobs/job/default/j");
    await button(page, "Cancel").click();
    await button(page, "Cancel it").click();
    await page.getByText("Terminating", { exact: true }).first().waitFor();
    await fact(page, "Queue", "team");
    berth("exec", "job/j", "--", "touch", "end");
    await fact(region(page, "Use"), "Cost", "\\$[\\d.]+");
    await fact(page, "Queue", "team");
    await page.getByText("YAML").click();
    await page.getByText("kind: Job").waitFor();
    const spec = await textOf(region(page, "What it runs"));
    berth("delete", "job/j");
    await page.getByText("It has been removed").waitFor();
    return [spec, await textOf(page.getByRole("main"))];
  },

  async replaced(page) {
    await go(page, "jobs/job/default/j");
    await button(page, "Delete").click();
    berth("delete", "job/j");
    berth("run", "-d", "--name", "j", "--", "sleep", "1000");
    await page.getByText("Running", { exact: true }).first().waitFor();
    await button(page, "Delete it").click();
    return textOf(page.getByRole("dialog").getByRole("alert"));
  },

  async sweep(page) {
    await go(page, "jobs/job/default/sweep");
    await button(page, "Index 15: failed").click();
    await region(page, "Log").getByText("trial 15").waitFor();
    await button(page, "Index 71: succeeded").click();
    await region(page, "Log").getByText("trial 71").waitFor();
    const legend = await textOf(region(page, "Indexes").locator("ul"));
    await button(page, "Rerun the failed").click();
    await page.getByRole("heading", { name: "sweep-rerun-1" }).waitFor();
    return [legend, await textOf(region(page, "Indexes").locator(".sweep"))];
  },

  async longLog(page) {
    await go(page, "jobs/job/default/j");
    const log = region(page, "Log").locator("pre").last();
    await log.getByText("é 400000").waitFor();
    const seen = new Set();
    const look = async () => {
      for (const line of (await log.textContent()).trimEnd().split("\n")) seen.add(line);
    };
    const earlier = page.getByText("There is earlier output");
    for (await look(); await earlier.isVisible(); await look()) {
      const top = await log.evaluate((box) => {
        box.scrollTop = 0;
        return box.textContent.slice(0, 20);
      });
      await page.waitForFunction((old) => !document.querySelector(".log").textContent.startsWith(old), top);
    }
    await page.getByLabel("Search the log").fill("É 39999");
    await button(page, "Search").click();
    const found = await textOf(page.getByRole("status").filter({ hasText: "Found" }));
    const saved = await downloaded(page, () => button(page, "Download").click());
    return { lines: seen.size, whole: [...seen].every((line) => /^é \d+$/.test(line)), found, saved: saved.length };
  },

  async topDuringPoll(page) {
    await go(page, "jobs/job/default/j");
    const log = region(page, "Log").locator("pre").last();
    await log.getByText("100000").waitFor();
    const poll = await new Promise((hold) => page.route(/log\/part\?after=/, hold, { times: 1 }));
    const before = await log.evaluate(async (box) => {
      box.scrollTop = 0;
      await new Promise((done) => box.addEventListener("scroll", done));
      return box.textContent.length;
    });
    await poll.continue();
    await page.waitForFunction((old) => document.querySelector(".log").textContent.length > old, before);
    return (await log.textContent()).trimEnd().split("\n").map(Number);
  },

  // The poll's answer makes the log too long, so that its first part is dropped while the one before it is fetched.
  async earlierWhileDropping(page) {
    const padding = "\x1b[m".repeat(300_000);
    const parts = ["early", "first", "second", "third"].map(
      (name, at) => `${name}\n`.repeat(200) + (at ? padding : ""),
    );
    let release;
    await page.route(/log\/part/, async (route) => {
      const query = new URL(route.request().url()).searchParams;
      const at = query.has("before") ? query.get("before") - 1 : Number(query.get("after") ?? 1);
      if (at === 3) await new Promise((done) => release(done));
      const text = parts[at] ?? "";
      await route.fulfill({ json: { bytes: btoa(text), start: `${at}`, end: `${at + (text ? 1 : 0)}`, last: true } });
    });
    const held = new Promise((hold) => {
      release = hold;
    });
    await go(page, "jobs/job/default/j");
    const answerPoll = await held;
    await page.getByText("There is earlier output").click();
    const fetched = page.waitForResponse(/before=/);
    answerPoll();
    await fetched;
    await page.waitForResponse(/log\/part/);
    const lines = (await textOf(region(page, "Log").locator("pre").last())).split(" ");
    return [...new Set(lines)];
  },

  async progressBar(page) {
    await go(page, "jobs/job/default/j");
    return textOf(region(page, "Log").locator("pre", { hasText: "before" }));
  },

  async withProfile(page) {
    await go(page, "jobs/new");
    await page.getByLabel("Command", { exact: true }).fill("sleep 1000");
    await page.getByLabel("Indexes of a sweep").fill("many");
    const refusal = await textOf(region(page, "Preview").getByText("many"));
    await page.getByLabel("Indexes of a sweep").fill("");
    await page.getByLabel("Profile").selectOption("pair");
    await button(page, "Submit").click();
    await page.getByText("Running", { exact: true }).first().waitFor();
    return refusal;
  },

  async fromFile(page, good, bad) {
    await link(page, "Jobs").click();
    await link(page, "New job").click();
    await page.getByLabel("From a file").check();
    await page.getByLabel("A Job in YAML").setInputFiles(bad);
    const refusal = await textOf(region(page, "Preview").getByText("paralelism"));
    await page.getByLabel("A Job in YAML").setInputFiles(good);
    await region(page, "Preview").getByText("It would run on a.").waitFor();
    await button(page, "Submit").click();
    await region(page, "Log").getByText("héllo").waitFor();
    return refusal;
  },
});
