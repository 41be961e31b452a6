// Runs in the page before Element Call: a microphone that a test speaks into, and a level meter.
const context = new AudioContext({ sampleRate: 48000 });
const microphone = context.createMediaStreamDestination();
const roomTone = new ConstantSourceNode(context, { offset: 0 });
roomTone.connect(microphone);
roomTone.start();

const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await getUserMedia(wanted);
  for (const track of stream.getAudioTracks()) {
    stream.removeTrack(track);
    stream.addTrack(microphone.stream.getAudioTracks()[0].clone());
  }
  return stream;
};

/** Takes mono PCM16 at 48 kHz, in base64. */
window.say = (encoded) => {
  const pcm = new Int16Array(Uint8Array.from(atob(encoded), (each) => each.charCodeAt(0)).buffer);
  const buffer = context.createBuffer(1, pcm.length, 48000);
  buffer.copyToChannel(Float32Array.from(pcm, (sample) => sample / 32768), 0);
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(microphone);
  source.start();
  return new Promise((resolve) => (source.onended = () => resolve()));
};

/** For each twentieth of a second, the far side's strongest pitch in hertz, or 0 for silence. */
window.pitches = [];
function meter(track) {
  const analyser = new AnalyserNode(context, { smoothingTimeConstant: 0 });
  const source = context.createMediaStreamSource(new MediaStream([track]));
  const levels = new Float32Array(analyser.frequencyBinCount);
  source.connect(analyser);
  setInterval(() => {
    analyser.getFloatFrequencyData(levels);
    const strongest = Math.max(...levels);
    const hertz = (levels.indexOf(strongest) * source.context.sampleRate) / analyser.fftSize;
    pitches.push(strongest > -50 ? hertz : 0);
  }, 50);
}

window.RTCPeerConnection = new Proxy(RTCPeerConnection, {
  construct(Connection, options) {
    const connection = new Connection(...options);
    connection.addEventListener('track', ({ track }) => track.kind === 'audio' && meter(track));
    return connection;
  },
});
