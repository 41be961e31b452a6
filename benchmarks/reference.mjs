// The reference: the flow of Pouchy's integration guide, on the vendor's SDK. Each message gets a
// handshake, an event stream and an input. The Matrix side is bare HTTP, without encryption.
// Usage: node reference.mjs HOMESERVER USER PASSWORD POUCHY TOKEN
import { createHash, randomUUID } from 'node:crypto';
import { createCompanion } from '../tests/js/node_modules/@pouchy_ai/companion-sdk/dist/index.js';

const [homeserver, user, password, baseUrl, token] = process.argv.slice(2);
const nothing = { not_types: ['*'] };
const filter = JSON.stringify({ presence: nothing, room: { ephemeral: nothing } });
const headers = {};

async function matrix(method, path, body) {
  const url = `${homeserver}/_matrix/client/v3${path}`;
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status}`);
  return response.json();
}

async function answer(room, { sender, content }) {
  const id = createHash('sha256').update(sender).digest('hex').slice(0, 48);
  const visitor = { id, displayName: sender };
  const companion = createCompanion({ baseUrl, token, surface: `matrix:${room}`, visitor });
  await companion.connect();
  const reply = new Promise((resolve) => companion.onMessage(resolve));
  companion.start();
  const [body] = await Promise.all([reply, companion.sendText(content.body)]);
  const path = `/rooms/${encodeURIComponent(room)}/send/m.room.message/${randomUUID()}`;
  await matrix('PUT', path, { msgtype: 'm.text', body });
  companion.stop();
}

const identifier = { type: 'm.id.user', user };
const login = await matrix('POST', '/login', { type: 'm.login.password', identifier, password });
headers.Authorization = `Bearer ${login.access_token}`;
console.log('ready');

const query = new URLSearchParams({ filter, timeout: 30000, set_presence: 'offline' });
for (;;) {
  const { next_batch, rooms } = await matrix('GET', `/sync?${query}`);
  query.set('since', next_batch);
  for (const room of Object.keys(rooms?.invite ?? {})) {
    await matrix('POST', `/join/${encodeURIComponent(room)}`, {});
  }
  for (const [room, { timeline }] of Object.entries(rooms?.join ?? {})) {
    for (const event of timeline?.events ?? []) {
      if (event.type === 'm.room.message' && event.sender !== user) answer(room, event);
    }
  }
}
