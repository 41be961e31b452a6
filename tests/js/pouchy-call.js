// Begins and ends a call with the vendor's SDK, and prints what it saw.
import { createCompanion } from '@pouchy_ai/companion-sdk';

const [baseUrl, token, tokenWithoutCalls] = process.argv.slice(2);

async function connect(token) {
  const client = createCompanion({ baseUrl, token, visitor: { id: 'a-visitor' } });
  await client.connect();
  return client;
}

const client = await connect(token);
const access = await client.startCall({ locale: 'en' });
const ended = await client.endSession({ transcript: [{ role: 'user', text: 'Hello.' }] });
const refusal = await (await connect(tokenWithoutCalls)).startCall().catch((error) => error.code);
console.log(JSON.stringify({ access, ended, refusal }));
