// Serves a local Perfetto UI, reads an address from stdin, opens it in headless Chromium, and
// prints the GPU slices that the UI has loaded.
// Usage: browse.mjs UI_DIRECTORY PLAYWRIGHT_PREFIX ORIGIN_FILE
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import { createRequire } from 'node:module';
import path from 'node:path';

const [ui, playwright, originFile] = process.argv.slice(2);
const { chromium } = createRequire(`${playwright}/`)('playwright-core');
const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.css': 'text/css', '.wasm': 'application/wasm' };

const server = http.createServer((request, response) => {
  const name = new URL(request.url, 'http://localhost').pathname;
  const file = path.join(ui, name === '/' ? 'index.html' : name);
  if (!fs.existsSync(file)) return response.writeHead(404).end();
  response.writeHead(200, { 'Content-Type': TYPES[path.extname(file)] ?? 'application/octet-stream' });
  fs.createReadStream(file).pipe(response);
});
await new Promise((listening) => server.listen(0, '127.0.0.1', listening));
fs.writeFileSync(originFile, `http://127.0.0.1:${server.address().port}`);
console.log('paused serving');
let address = '';
for await (const chunk of process.stdin) address += chunk;

const browser = await chromium.launch({
  executablePath: execSync('command -v chromium').toString().trim(),
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1'],
});
try {
  const page = await browser.newPage({ serviceWorkers: 'block' });
  page.setDefaultTimeout(150_000);
  await page.goto(address.trim());
  await page.waitForFunction(() => globalThis.app?.trace?.workspace?.flatTracks.length > 0);
  const slices = await page.evaluate(async () => {
    const result = await globalThis.app.trace.engine.query(
      "select group_concat(name, ' ') as names from (select name from gpu_slice where name != 'vkQueueSubmit' order by id)");
    return result.firstRow({ names: 'str' }).names;
  });
  console.log(`fact slices ${JSON.stringify(slices)}`);
} finally {
  await browser.close();
  server.close();
}
