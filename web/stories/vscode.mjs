// VS Code opens a file, and a terminal with the notebook's PATH.
// usage: vscode.mjs NOTEBOOK-LINK FILE
import { play } from "./browser.mjs";

await play(async (page, address, file) => {
  await page.goto(address);
  await page.locator(".monaco-workbench").getByRole("treeitem", { name: file }).click();
  const text = await page.locator(".editor-instance .view-line", { hasText: /\w/ }).first().innerText();
  await page.keyboard.press("Control+Backquote");
  await page.locator(".single-terminal-tab", { hasText: "sh" }).waitFor();
  const found = page.getByRole("treeitem", { name: "found" }).first();
  // While VS Code starts, it can miss keys, or a new file.
  for (let attempt = 0; attempt < 30 && !(await found.isVisible()); attempt++) {
    await page.locator(".xterm-screen").click();
    await page.keyboard.type(`command -v jupyter-lab && touch found-${attempt}\n`);
    await found.waitFor({ timeout: 2000 }).catch(() => {});
  }
  await found.waitFor();
  return text;
});
