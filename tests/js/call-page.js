// A page with one matrix-js-sdk device that places and takes legacy calls, for
// tests/support/softphone.py. Each function of `phone` is a command.
import { ClientEvent, SyncState, createClient } from 'matrix-js-sdk';

const sound = new AudioContext({ sampleRate: 48000 });
const microphone = sound.createMediaStreamDestination();
const speaker = new Audio();
let client, call;

// A microphone sends silence too, which a destination with no source would not.
const silence = new ConstantSourceNode(sound, { offset: 0 });
silence.connect(microphone);
silence.start();

// The fake device can only loop a file, so its track gives way to one that speaks on request.
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const devices = await getUserMedia(wanted);
  return new MediaStream([...microphone.stream.clone().getTracks(), ...devices.getVideoTracks()]);
};

function follow(newCall) {
  call = newCall;
  call.on('error', (error) => console.error(error));
  call.on('feeds_changed', () => {
    speaker.srcObject = call.remoteUsermediaStream ?? null;
    speaker.play().catch(() => {});
  });
}

window.phone = {
  async start(credentials) {
    client = createClient(credentials);
    await client.initRustCrypto({ useIndexedDB: false });
    client.on('Call.incoming', follow);
    const synced = new Promise((resolve) =>
      client.on(ClientEvent.Sync, (state) => state === SyncState.Syncing && resolve()),
    );
    await client.startClient();
    await synced;
    await client.getCrypto().outgoingRequestsManager.doProcessOutgoingRequests();
  },

  sees: (room, member) => client.getRoom(room)?.getMember(member)?.membership === 'join',

  async ring(room, withVideo) {
    follow(client.createCall(room));
    await (withVideo ? call.placeVideoCall() : call.placeVoiceCall());
  },

  answer: () => call.answer(true, false),
  hangUp: () => call.hangup('user_hangup', false),
  hold: (isOn) => call.setRemoteOnHold(isOn),

  async say(base64) {
    const bytes = Uint8Array.from(atob(base64), (each) => each.charCodeAt(0));
    const samples = Float32Array.from(new Int16Array(bytes.buffer), (each) => each / 32768);
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: 48000 });
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(sound, { buffer });
    source.connect(microphone);
    source.start();
    await new Promise((resolve) => (source.onended = resolve));
  },

  async status() {
    const reports = [...((await call?.peerConn?.getStats().catch(() => null))?.values() ?? [])];
    const report = (type, kind) => reports.find((each) => each.type === type && each.kind === kind);
    return {
      state: call?.state,
      hangup_reason: call?.hangupReason,
      direction: call?.peerConn?.getTransceivers()[0]?.currentDirection,
      energy_heard: report('inbound-rtp', 'audio')?.totalAudioEnergy ?? 0,
      video_bytes_sent: report('outbound-rtp', 'video')?.bytesSent ?? 0,
    };
  },
};
