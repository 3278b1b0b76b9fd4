// Sounds for as long as an alarm is unacknowledged. The priority can be told by ear.

const CALLS = {
  high: { notesHz: [988, 784, 988, 784], everyMs: 2000 },
  medium: { notesHz: [784, 659], everyMs: 5000 },
  low: { notesHz: [587], everyMs: 15000 },
};
const LOST_CALL = { notesHz: [523, 392, 262], everyMs: 60000 };
const NOTE_S = 0.2;

const audio = new AudioContext();
let last = { count: 0, atMs: -Infinity };

// A browser keeps a page mute until someone touches it.
for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume());

export const isBlocked = () => audio.state !== "running";

export function sound(alarms, isDaemonLost) {
  const calling = alarms.filter((alarm) => alarm.state === "unacknowledged");
  const priority = Object.keys(CALLS).find((name) => calling.some((a) => a.priority === name));
  // With the daemon lost nothing can be acknowledged, so the horn must not go on and on.
  const call = isDaemonLost ? LOST_CALL : CALLS[priority];
  const isNew = call !== last.call || calling.length > last.count;
  last = { ...last, call, count: calling.length };
  if (!call || isBlocked() || !(isNew || performance.now() - last.atMs >= call.everyMs)) return;
  last.atMs = performance.now();
  call.notesHz.forEach((frequency, index) => play(frequency, audio.currentTime + index * NOTE_S));
}

function play(frequency, startS) {
  const tone = new OscillatorNode(audio, { type: "square", frequency });
  const volume = new GainNode(audio, { gain: 0 });
  volume.gain.setTargetAtTime(0.3, startS, 0.005);
  volume.gain.setTargetAtTime(0, startS + 0.7 * NOTE_S, 0.01);
  tone.connect(volume).connect(audio.destination);
  tone.start(startS);
  tone.stop(startS + NOTE_S);
}
