// Runs SQL on traces with Perfetto's trace processor (the UI's WebAssembly build).
// Usage: sql.mjs ENGINE_DIRECTORY, with a listening socket as the standard input.
// Each connection sends one line of JSON, [TRACE, [QUERY...]], and gets back for each query a list
// of rows as objects. The server ends at the first error, or once nobody has asked for a while.
import { webcrypto } from 'node:crypto';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import readline from 'node:readline';
import vm from 'node:vm';

const IDLE_MILLISECONDS = 15000;
const [APPEND, FINALIZE, QUERY, RESET] = [1, 2, 3, 11];
const [VARINT, FLOAT, STRING] = [2, 3, 4];

function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return Buffer.from([...bytes, value]);
}
const number = (id, value) => Buffer.concat([varint(id << 3), varint(value)]);
const nested = (id, bytes) => Buffer.concat([varint((id << 3) | 2), varint(bytes.length), bytes]);

function readVarint(bytes, cursor) {
  for (let value = 0n, shift = 0n; ; shift += 7n) {
    const byte = bytes[cursor.at++];
    value |= BigInt(byte & 127) << shift;
    if (byte < 128) return value;
  }
}

/** Maps each field number of a protobuf message to the list of its values. */
function decode(bytes) {
  const fields = {};
  for (const cursor = { at: 0 }; cursor.at < bytes.length; ) {
    const tag = Number(readVarint(bytes, cursor));
    const values = (fields[tag >> 3] ??= []);
    if ((tag & 7) === 0) values.push(readVarint(bytes, cursor));
    else {
      const size = { 1: 8, 5: 4 }[tag & 7] ?? Number(readVarint(bytes, cursor));
      values.push(bytes.subarray(cursor.at, (cursor.at += size)));
    }
  }
  return fields;
}

/** Each cell as JSON text, which keeps all 64 bits of an integer. */
function cellsOf(batch) {
  const joined = (id) => Buffer.concat(batch[id] ?? []);
  const [integers, floats, strings] = [joined(2), joined(3), joined(5).toString().split('\0')];
  const cursor = { at: 0 };
  let [nextFloat, nextString] = [0, 0];
  return [...joined(1)].map((kind) => {
    if (kind === VARINT) return BigInt.asIntN(64, readVarint(integers, cursor));
    if (kind === FLOAT) return floats.readDoubleLE(8 * nextFloat++);
    if (kind === STRING) return JSON.stringify(strings[nextString++]);
    return 'null';
  });
}

/** Starts the engine's worker script in this process and returns its request function. */
async function startEngine(ui) {
  class LocalFileRequest {
    open(_method, name) { this.response = fs.readFileSync(path.join(ui, name)); }
    send() {}
  }
  const worker = {
    Uint8Array, TextDecoder, performance, setTimeout,
    crypto: webcrypto,
    console: { ...console, warn() {} },
    XMLHttpRequest: LocalFileRequest,
    WorkerGlobalScope: class {},
    location: { href: 'engine' },
  };
  worker.self = worker;
  vm.runInNewContext(fs.readFileSync(path.join(ui, 'engine_bundle.js'), 'utf8'), worker, { displayErrors: false });
  await new Promise((initialised) => setTimeout(initialised));

  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  let sequence = 0;
  return (method, argument = Buffer.alloc(0)) => {
    port.onmessage({ data: nested(1, Buffer.concat([number(1, sequence++), number(2, method), argument])) });
    return decode(Buffer.concat(replies.splice(0)))[1].map(decode);
  };
}

function failOn(error) {
  if (!error?.[0]?.length) return;
  console.error(`trace processor: ${error[0]}`);
  process.exit(1);
}

function load(request, trace) {
  request(RESET, nested(107, Buffer.alloc(0)));
  for (let at = 0; at < trace.length; at += 1 << 24) {
    failOn(decode(request(APPEND, nested(101, trace.subarray(at, at + (1 << 24))))[0][201][0])[2]);
  }
  failOn(decode(request(FINALIZE)[0][212]?.[0] ?? Buffer.alloc(0))[1]);
}

function rowsAsJson(request, query) {
  const results = request(QUERY, nested(103, nested(1, Buffer.from(query)))).map((reply) => decode(reply[203][0]));
  results.forEach((result) => failOn(result[2]));
  const columns = results[0][1] ?? [];
  const cells = results.flatMap((result) => (result[3] ?? []).flatMap((batch) => cellsOf(decode(batch))));
  const keys = columns.map((column) => JSON.stringify(String(column)));
  const rows = [];
  for (let at = 0; at < cells.length; at += keys.length) {
    rows.push(`{${keys.map((key, column) => `${key}:${cells[at + column]}`)}}`);
  }
  return `[${rows}]`;
}

process.on('uncaughtException', (error) => failOn([error.message]));
const request = await startEngine(process.argv[2]);
const idle = setTimeout(() => server.close(), IDLE_MILLISECONDS);
const server = net.createServer((connection) => {
  // A test that is killed while it waits for its answer is no fault of the server's.
  connection.on('error', () => {});
  readline.createInterface({ input: connection }).once('line', (line) => {
    const [traceFile, queries] = JSON.parse(line);
    load(request, fs.readFileSync(traceFile));
    connection.end(`[${queries.map((query) => rowsAsJson(request, query))}]`);
    idle.refresh();
  });
});
server.listen({ fd: 0 });
