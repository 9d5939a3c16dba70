import axe from "axe-core";
import type { Page } from "playwright-core";

declare const window: { axe?: typeof axe; checkedTextStyles?: Set<string> };

/**
 * Runs in the page. The contrast rule takes three quarters of axe's time, so it runs once for each text style in a
 * document: a color and a font on one stack of backgrounds. The other rules run on every element each time.
 */
async function runAxe(): Promise<axe.Result[]> {
  const checkedStyles = (window.checkedTextStyles ??= new Set());
  const describeBackgrounds = (element: Element | null): string => {
    if (!element) return "";
    const { backgroundColor, backgroundImage, opacity } = getComputedStyle(element);
    const layer = `${backgroundColor} ${backgroundImage} ${opacity};`;
    return (layer === "rgba(0, 0, 0, 0) none 1;" ? "" : layer) + describeBackgrounds(element.parentElement);
  };
  const stylesByElement = new Map<Element, string>();
  // The rest of the page is inert behind a modal dialog, and axe skips it.
  for (const element of (document.querySelector("dialog:modal") ?? document.body).querySelectorAll("*")) {
    const hasText = [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
    if (!(hasText || element.matches("input, select, textarea")) || !element.checkVisibility()) continue;
    if (element.closest(":disabled, .visually-hidden")) continue;
    const { color, fontSize, fontWeight } = getComputedStyle(element);
    const style = `${element.localName} ${color} ${fontSize} ${fontWeight} ${describeBackgrounds(element)}`;
    if (checkedStyles.has(style)) continue;
    checkedStyles.add(style);
    stylesByElement.set(element, style);
  }

  const { run } = window.axe!;
  const { violations } = await run({ resultTypes: ["violations"], rules: { "color-contrast": { enabled: false } } });
  if (stylesByElement.size === 0) return violations;
  const contrast = await run([...stylesByElement.keys()], { runOnly: ["color-contrast"], elementRef: true });
  // axe cannot judge a text that is covered, so its style is checked again at its next use.
  for (const { element } of contrast.incomplete.flatMap(({ nodes }) => nodes))
    checkedStyles.delete(stylesByElement.get(element!)!);
  return [...violations, ...contrast.violations];
}

/** Returns the axe accessibility violations of every impact level, and any horizontal overflow. */
export async function findViolations(page: Page): Promise<string[]> {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const violations = await page.evaluate(runAxe);
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  return [
    ...violations.flatMap(({ id, impact, nodes }) =>
      nodes.slice(0, 3).map(({ html }) => `${impact} ${id}: ${html.slice(0, 200)}`),
    ),
    ...(overflow > 0 ? [`${page.url()} is ${overflow}px too wide`] : []),
  ];
}
