// VS Code opens a file, and a terminal with the notebook's PATH.
// usage: vscode.mjs NOTEBOOK-LINK FILE
import { play } from "./browser.mjs";

await play(async (page, address, file) => {
  await page.goto(address);
  const entry = page.locator(".monaco-workbench").getByRole("treeitem", { name: file });
  await entry.click();
  const text = await page.locator(".editor-instance .view-line", { hasText: /\w/ }).first().innerText();
  const screen = page.locator(".xterm-screen:visible").first();
  const found = page.getByRole("treeitem", { name: "found" }).first();
  // While VS Code starts, it can miss keys or a new file, or open no terminal until the page is reloaded.
  for (let attempt = 0; attempt < 30 && !(await found.isVisible()); attempt++) {
    if (attempt === 10 || attempt === 20) {
      await page.reload();
      await entry.click();
    }
    if (attempt % 5 === 0) await page.keyboard.press("Control+Shift+Backquote");
    await screen.click({ timeout: 5000 }).catch(() => {});
    if (!(await page.locator(".xterm.focus").isVisible())) continue;
    await page.keyboard.type(`command -v jupyter-lab && touch found-${attempt}\n`);
    await found.waitFor({ timeout: 2000 }).catch(() => {});
  }
  await found.waitFor();
  return text;
});
