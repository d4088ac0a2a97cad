// VS Code opens a file, and a terminal with the notebook's PATH.
// usage: vscode.mjs NOTEBOOK-LINK FILE
import { play } from "./browser.mjs";

await play(async (page, address, file) => {
  await page.goto(address);
  await page.locator(".monaco-workbench").getByRole("treeitem", { name: file }).click();
  const text = await page.locator(".editor-instance .view-line", { hasText: /\w/ }).first().innerText();
  const screen = page.locator(".xterm-screen:visible").first();
  const found = page.getByRole("treeitem", { name: "found" }).first();
  // While VS Code starts, it can miss keys or a new file, or leave a terminal without a shell.
  for (let attempt = 0; attempt < 30 && !(await found.isVisible()); attempt++) {
    if (attempt % 5 === 0) await page.keyboard.press("Control+Shift+Backquote");
    await screen.click({ timeout: 5000 }).catch(() => {});
    if (!(await page.locator(".xterm.focus").isVisible())) continue;
    await page.keyboard.type(`command -v jupyter-lab && touch found-${attempt}\n`);
    await found.waitFor({ timeout: 2000 }).catch(() => {});
  }
  await found.waitFor();
  return text;
});
