// Uses the relay at RELAY_URL through nostr-tools. ADMIN_SECRET is the hex key of one of its admins.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { finalizeEvent, generateSecretKey, getPublicKey, nip11, nip59, nip77, nip98 } from "nostr-tools";
import { Relay, useWebSocketImplementation } from "nostr-tools/relay";
import { hexToBytes } from "nostr-tools/utils";
import WebSocket from "ws";

/** @import { Event, EventTemplate, Filter } from "nostr-tools" */

useWebSocketImplementation(WebSocket);
const url = process.env.RELAY_URL ?? "";
const patience = 120_000;
const now = Math.floor(Date.now() / 1000);

async function connect() {
  const relay = await Relay.connect(url);
  relay.publishTimeout = relay.baseEoseTimeout = patience;
  after(() => relay.close());
  return relay;
}

/** @type {(key: Uint8Array, template: Partial<EventTemplate>) => Event} */
const sign = (key, template) => finalizeEvent({ kind: 7000, created_at: now, tags: [], content: "", ...template }, key);

/** @type {(events: Event[]) => string[]} */
const ids = (events) => events.map((event) => event.id);

/**
 * Resolves to the stored events, whose signatures nostr-tools has checked.
 * @type {(relay: Relay, filter: Filter) => Promise<Event[]>}
 */
const query = (relay, filter) =>
  new Promise((resolve, reject) => {
    /** @type {Event[]} */
    const events = [];
    const subscription = relay.subscribe([filter], {
      onevent: (event) => events.push(event),
      oneose() {
        resolve(events);
        subscription.close();
      },
      onclose: (reason) => reject(new Error(reason)),
    });
  });

test("NIP-11", async () => {
  const document = await nip11.fetchRelayInformation(url);
  assert.equal(document.name, "Souk");
  assert.ok(document.supported_nips.includes(77));
});

test("publish, replace, count and delete", async () => {
  const relay = await connect();
  const key = generateSecretKey();
  const mine = { authors: [getPublicKey(key)], kinds: [31990] };
  const tags = [["d", "shop"], ["t", "übersetzen"]];
  const current = sign(key, { kind: 31990, tags, content: 'quotes " \\ \u0001 \u2028 <b> 😀' });
  await relay.publish(sign(key, { kind: 31990, tags, created_at: now - 1 }));
  await relay.publish(current);
  assert.deepEqual(ids(await query(relay, { "#t": ["übersetzen"] })), [current.id]);
  assert.equal(await relay.count([mine], {}), 1);

  await relay.publish(sign(key, { kind: 5, tags: [["a", `31990:${current.pubkey}:shop`]] }));
  assert.deepEqual(await query(relay, mine), []);
  await assert.rejects(relay.publish(current), /blocked:/);
  await assert.rejects(relay.publish(sign(key, { kind: 1 })), /blocked:/);
});

test("a gift wrap arrives live, once its recipient has authenticated", async () => {
  const [sender, recipient] = [await connect(), await connect()];
  const key = generateSecretKey();
  const inbox = { kinds: [1059], "#p": [getPublicKey(key)] };
  await assert.rejects(query(recipient, inbox), /auth-required:/);
  await recipient.auth(async (template) => finalizeEvent(template, key));

  const wrap = nip59.wrapEvent({ kind: 14, content: "hello" }, generateSecretKey(), getPublicKey(key));
  /** @type {Event} */
  const received = await new Promise((onevent, reject) => {
    recipient.subscribe([inbox], { onevent, oneose: () => sender.publish(wrap).catch(reject) });
  });
  assert.equal(nip59.unwrapEvent(received, key).content, "hello");
  assert.deepEqual(await query(sender, { ids: [wrap.id] }), []);
});

test("negentropy", async () => {
  const relay = await connect();
  const key = generateSecretKey();
  const events = Array.from({ length: 100 }, (_, i) => sign(key, { created_at: now - (i % 7), content: `${i}` }));
  await Promise.all(events.slice(1).map((event) => relay.publish(event)));
  const storage = new nip77.NegentropyStorageVector();
  events.slice(0, -1).forEach((event) => storage.insert(event.created_at, event.id));
  storage.seal();

  /** @type {{have: string[], need: string[]}} */
  const found = { have: [], need: [] };
  const failure = await new Promise((onclose) => {
    new nip77.NegentropySync(relay, storage, { authors: [getPublicKey(key)] }, {
      onhave: (id) => found.have.push(id),
      onneed: (id) => found.need.push(id),
      onclose,
    }).start();
  });
  assert.equal(failure, undefined);
  assert.deepEqual(found, { have: ids(events.slice(0, 1)), need: ids(events.slice(-1)) });
});

test("a ban by NIP-86", async () => {
  const key = generateSecretKey();
  const address = url.replace(/^ws/, "http");
  const call = { method: "banpubkey", params: [getPublicKey(key)] };
  const admin = hexToBytes(process.env.ADMIN_SECRET ?? "");
  const authorization = await nip98.getToken(address, "POST", (template) => finalizeEvent(template, admin), true, call);
  const response = await fetch(address, {
    method: "POST",
    headers: { authorization, "content-type": "application/nostr+json+rpc" },
    body: JSON.stringify(call),
  });
  assert.deepEqual(await response.json(), { result: true });
  await assert.rejects((await connect()).publish(sign(key, {})), /blocked:/);
});
