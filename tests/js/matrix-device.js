// One device of matrix-js-sdk, used as Element uses it. Each public method is a command.
import { setTimeout as delay } from 'node:timers/promises';
import { UserId } from '@matrix-org/matrix-sdk-crypto-wasm';
import {
  ClientEvent,
  Filter,
  MatrixEventEvent,
  RoomEvent,
  RoomMemberEvent,
  SyncState,
  createClient,
} from 'matrix-js-sdk';
import {
  CryptoEvent,
  OnlySignedDevicesIsolationMode,
  VerificationPhase,
  VerificationRequestEvent,
  VerifierEvent,
  decodeRecoveryKey,
} from 'matrix-js-sdk/lib/crypto-api/index.js';

/** Gives a function that runs the jobs handed to it one after another. */
function inTurn() {
  let last = Promise.resolve();
  return (job) => (last = last.then(job, job));
}

export class Device {
  #tell;
  #client;
  #crypto;
  #storageKey;
  #withheld = null;
  #syncsHeld = null;
  #verification;
  #reporting = inTurn();
  #recording = inTurn();

  constructor(tell) {
    this.#tell = tell;
  }

  async start(credentials, strict) {
    const client = createClient({
      ...credentials,
      fetchFn: (url, options) => this.#fetch(url, options),
      cryptoCallbacks: {
        getSecretStorageKey: async ({ keys }) =>
          this.#storageKey ? [Object.keys(keys)[0], this.#storageKey] : null,
      },
    });
    await client.initRustCrypto({ useIndexedDB: false });
    this.#client = client;
    this.#crypto = client.getCrypto();
    if (strict) this.#crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
    this.#listen();

    const filter = new Filter(credentials.userId);
    filter.setTimelineLimit(1000);
    const synced = new Promise((resolve) =>
      client.on(ClientEvent.Sync, (state) => state === SyncState.Syncing && resolve()),
    );
    await client.startClient({ filter, initialSyncLimit: 1000 });
    await synced;
    // Others can write to this device only once its keys are on the server.
    await this.#crypto.outgoingRequestsManager.doProcessOutgoingRequests();
  }

  /** Takes up the identity that the recovery key opens or, without a key, makes the first. */
  async crossSign(recoveryKey) {
    const me = this.#client.getUserId();
    const exists = await this.#crypto.userHasCrossSigningKeys(me, true);
    if (exists && !recoveryKey) throw new Error(`${me} has an identity: give its recovery key`);
    if (!exists && recoveryKey) throw new Error(`${me} has no identity to recover`);

    if (recoveryKey) {
      this.#storageKey = decodeRecoveryKey(recoveryKey);
      await this.#crypto.bootstrapCrossSigning({});
    } else {
      const key = await this.#crypto.createRecoveryKeyFromPassphrase();
      this.#storageKey = key.privateKey;
      recoveryKey = key.encodedPrivateKey;
      await this.#crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (up) => up(null) });
      await this.#crypto.bootstrapSecretStorage({ createSecretStorageKey: async () => key });
    }
    await this.#refreshKeys(me);
    return [recoveryKey, await this.#crypto.getCrossSigningKeyId()];
  }

  async join(room) {
    const inviter = this.#client.getRoom(room).getDMInviter();
    // Over federation, a join is refused while the server is still fetching the room.
    for (let tries = 1; ; tries++) {
      try {
        await this.#client.joinRoom(room);
        break;
      } catch (error) {
        if (tries === 30 || ![403, 404].includes(error.httpStatus)) throw error;
        await delay(500);
      }
    }
    if (inviter) await this.recordDirect(room, inviter);
  }

  recordDirect(room, user) {
    return this.#recording(async () => {
      const direct = this.#client.getAccountData('m.direct')?.getContent() ?? {};
      const rooms = new Set(direct[user]).add(room);
      await this.#client.setAccountData('m.direct', { ...direct, [user]: [...rooms] });
    });
  }

  async send(room, type, content) {
    return (await this.#client.sendEvent(room, type, content)).event_id;
  }

  unread(roomId) {
    const me = this.#client.getUserId();
    const room = this.#client.getRoom(roomId);
    const last = room
      .getLiveTimeline()
      .getEvents()
      .findLast((event) => event.getSender() !== me && event.getType() === 'm.room.message');
    return [room.getUnreadNotificationCount(), !last || room.hasUserReadEvent(me, last.getId())];
  }

  rotateKey(room) {
    return this.#crypto.forceDiscardSession(room);
  }

  withholdKeys() {
    this.#withheld ??= [];
  }

  async releaseKeys() {
    // Still withholding meanwhile, so that nothing overtakes what was kept.
    for (const [url, options] of this.#withheld ?? []) {
      const response = await fetch(url, options);
      if (!response.ok) throw new Error(await response.text());
    }
    this.#withheld = null;
  }

  holdSyncs() {
    this.#syncsHeld ??= Promise.withResolvers();
  }

  releaseSyncs() {
    this.#syncsHeld?.resolve();
    this.#syncsHeld = null;
  }

  trustOnlyVerified() {
    this.#crypto.globalBlacklistUnverifiedDevices = true;
  }

  /** Maps each of a user's devices to whether that user signed it. */
  async devices(user) {
    await this.#refreshKeys(user);
    const signed = {};
    for (const id of (await this.#crypto.getUserDeviceInfo([user])).get(user).keys()) {
      signed[id] = (await this.#crypto.getDeviceVerificationStatus(user, id)).signedByOwner;
    }
    return signed;
  }

  async requestVerification(device) {
    const me = this.#client.getUserId();
    await this.#refreshKeys(me);
    this.#follow(await this.#crypto.requestDeviceVerification(me, device));
  }

  async startSas() {
    if (this.#verification.phase !== VerificationPhase.Ready) return;
    await this.#verification.startVerification('m.sas.v1');
  }

  confirmEmoji() {
    return this.#verification.verifier.getShowSasCallbacks().confirm();
  }

  rejectEmoji() {
    this.#verification.verifier.getShowSasCallbacks().mismatch();
  }

  async #fetch(url, options) {
    if (String(url).includes('/sync?')) {
      const response = await fetch(url, options);
      await this.#syncsHeld?.promise;
      return response;
    }
    if (!this.#withheld || !String(url).includes('/sendToDevice/')) return fetch(url, options);
    this.#withheld.push([url, { ...options, signal: undefined }]);
    return Response.json({});
  }

  // The SDK has no public way to ask for a user's keys again.
  async #refreshKeys(user) {
    const { olmMachine, outgoingRequestProcessor } = this.#crypto;
    await olmMachine.updateTrackedUsers([new UserId(user)]);
    const query = olmMachine.queryKeysForUsers([new UserId(user)]);
    await outgoingRequestProcessor.makeOutgoingRequest(query);
  }

  #listen() {
    const client = this.#client;
    client.on(ClientEvent.Event, (event) => {
      if (!event.getId() || !event.getRoomId()) return;
      this.#report(event);
      event.on(MatrixEventEvent.Decrypted, () => this.#report(event));
    });
    client.on(ClientEvent.ReceivedToDeviceMessage, ({ message, encryptionInfo }) => {
      if (encryptionInfo) this.#tell('olm', { event: message });
    });
    client.on(RoomMemberEvent.Typing, (event, member) =>
      this.#tell('typing', { room: member.roomId, users: event.getContent().user_ids }),
    );
    client.on(RoomEvent.MyMembership, (room, membership) => {
      if (membership === 'invite') this.#tell('invited', { room: room.roomId });
    });
    client.on(CryptoEvent.VerificationRequestReceived, (request) => {
      this.#follow(request);
      request.accept();
    });
  }

  #report(event) {
    this.#reporting(async () => {
      await event.getDecryptionPromise();
      // The SDK dresses a failure up as a message, which a test must not take for one.
      const failure = event.decryptionFailureReason;
      const seen = {
        ...event.event,
        type: failure ? event.getWireType() : event.getType(),
        content: failure ? event.getWireContent() : event.getOriginalContent(),
        wire_type: event.getWireType(),
        wire_content: event.getWireContent(),
        decryption_failure: failure,
      };
      const shield = (await this.#crypto.getEncryptionInfoForEvent(event))?.shieldColour ?? 0;
      this.#tell('event', { event: { ...seen, shield } });
    });
  }

  #follow(request) {
    this.#verification?.removeAllListeners(VerificationRequestEvent.Change);
    this.#verification = request;
    this.#tell('verification', { step: 'requested' });
    let previous;
    const advance = () => {
      const { phase, verifier } = request;
      if (phase === previous) return;
      previous = phase;
      if (phase === VerificationPhase.Ready) {
        this.#tell('verification', { step: 'ready' });
      } else if (phase === VerificationPhase.Started) {
        verifier.on(VerifierEvent.ShowSas, ({ sas }) =>
          this.#tell('verification', { step: 'emoji', emoji: sas.emoji }),
        );
        // A cancellation rejects this, and is reported as a phase.
        verifier.verify().catch((error) => console.warn(error.message));
      } else if (phase === VerificationPhase.Done) {
        this.#tell('verification', { step: 'ended', outcome: 'done' });
      } else if (phase === VerificationPhase.Cancelled) {
        const outcome = `cancelled:${request.cancellationCode}`;
        this.#tell('verification', { step: 'ended', outcome });
      }
    };
    request.on(VerificationRequestEvent.Change, advance);
    advance();
  }
}
