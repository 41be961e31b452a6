// Drives the simulator with the vendor's SDK and prints what the SDK saw, as JSON.
// Usage: node pouchy-client.js <url> <owner's token> <visitor's token>
import { createCompanion } from '@pouchy_ai/companion-sdk';

const [baseUrl, token, visitorToken] = process.argv.slice(2);
const options = {
  baseUrl,
  surface: 'matrix:!room:example.org',
  visitor: { id: 'visitor-0001', displayName: 'Bob' },
  tools: [{ name: 'clock', description: 'Tells the time', parameters: { type: 'object' } }],
};
const client = createCompanion({ ...options, token });
const messages = [];
let streamed = '';

client.onMessage((text) => messages.push(text));
client.onDelta((chunk, { reset }) => (streamed = reset ? '' : streamed + chunk));
client.onToolCall((call) => client.sendToolResult(call.id, { result: 'noon' }));

const ask = async (text, stream) => (await client.sendText(text, { awaitReply: true, stream })).text;

const { representative } = await client.connect();
client.start();

const replies = [await ask('streamed', true)];
const deltas = streamed;
replies.push(await ask('buffered', false), await ask('what time is it?', true));

const { pairId } = await client.pairVisitor(visitorToken);
const history = (await client.history()).map((turn) => turn.user);
const { archetype } = await client.getAvatar();
await client.ping();
const ended = await client.close();
const refusal = await createCompanion({ ...options, token: 'pchy_unknown' })
  .connect()
  .catch(({ status, code }) => [status, code]);

const seen = { representative, replies, deltas, messages, history, archetype, refusal };
console.log(JSON.stringify({ ...seen, paired: Boolean(pairId), ended: ended.ok }));
