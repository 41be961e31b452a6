// Serves one matrix-js-sdk device to tests/support/element.py, as JSON lines over stdio.
//   in:  {id, command, args}
//   out: {id, result} or {id, error}, and {news, ...} for what the device sees
import { createInterface } from 'node:readline';

// The SDK logs to the console. Its warnings go to stderr; the rest would corrupt stdout.
for (const level of ['trace', 'debug', 'info', 'log']) console[level] = () => {};
// A browser only logs these, and the SDK leaves some promises unattended.
process.on('unhandledRejection', (error) => console.error(error));

const { Device } = await import('./matrix-device.js');

const write = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);
const device = new Device((news, details) => write({ news, ...details }));

async function serve({ id, command, args }) {
  try {
    write({ id, result: (await device[command](...args)) ?? null });
  } catch (error) {
    // Nobody waits for the answer to some commands, such as a join.
    console.error(command, error);
    write({ id, error: `${command}: ${error}` });
  }
}

for await (const line of createInterface({ input: process.stdin })) serve(JSON.parse(line));
process.exit();
