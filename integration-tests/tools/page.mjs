// Opens a page of `report` or `diff` in headless Chromium, in a light and in a dark theme, and
// prints what a reader would see.
// Usage: page.mjs PLAYWRIGHT_PREFIX FILE
import { execSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const [playwright, file] = process.argv.slice(2);
const { chromium } = createRequire(`${playwright}/`)('playwright-core');

// This function runs in the page.
function inspect() {
  const { document, getComputedStyle } = globalThis;
  const all = (selector) => [...document.querySelectorAll(selector)];
  const luminance = (colour) => {
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = colour.match(/[\d.]+/g).map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const background = luminance(getComputedStyle(document.body).backgroundColor);
  const contrasts = (elements, property) => elements.map((element) => {
    const ink = luminance(getComputedStyle(element)[property]);
    return (Math.max(ink, background) + 0.05) / (Math.min(ink, background) + 0.05);
  });
  // The axes and their ticks are lines of two points.
  const curves = all('polyline').filter((line) => line.points.length > 2);
  return {
    background,
    text_contrast: Math.min(...contrasts(all('li, td, th, figcaption'), 'color'), ...contrasts(all('svg text'), 'fill')),
    shape_contrast: Math.min(...contrasts(all('circle, rect'), 'fill'), ...contrasts(curves, 'stroke')),
    text: document.body.innerText,
    tags: [...new Set(all('body *').map((element) => element.localName))],
    elements: all('*').length,
    charts: all('svg').filter((svg) => svg.getBoundingClientRect().height > 100).length,
    overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
  };
}

const browser = await chromium.launch({
  executablePath: execSync('command -v chromium').toString().trim(),
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND'],
});
try {
  for (const colorScheme of ['light', 'dark']) {
    const page = await browser.newPage({ colorScheme, viewport: { width: 1100, height: 800 } });
    const address = pathToFileURL(file).href;
    const incidents = [];
    page.on('request', (request) => request.url() === address || incidents.push(request.url()));
    page.on('console', (message) => incidents.push(message.text()));
    await page.goto(address);
    console.log(`fact ${colorScheme} ${JSON.stringify({ ...await page.evaluate(inspect), incidents })}`);
  }
} finally {
  await browser.close();
}
