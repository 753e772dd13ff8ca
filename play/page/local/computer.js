// The computer's player: the trained opponent if the engine has one, and otherwise the keyboard policy.

import { CHUNK_FRAMES, KEYS, toChord } from "./keys.js";
import { policyChords } from "./policy.js";
import { Random } from "./random.js";

// A function from the frame before a chunk to its eight chords in it. `identities` are its own and the other's.
// `difficulty` is as in play/computer.py.
export function computerPlayer(engine, identities, seed, difficulty) {
  if (!engine.cast.has_opponent) {
    const chords = policyChords(engine.policy, seed);
    return async () => Array.from({ length: CHUNK_FRAMES }, () => chords.next().value);
  }
  const random = new Random(seed), hesitation = new Random(seed, 1), share = engine.cast.difficulties[difficulty] ?? 1;
  let memory = { type: "float32", dims: engine.memoryShape, data: new Float32Array(engine.memoryShape[0]) }, keys;
  return async (frame) => {
    [keys, memory] = await engine.runtime.run("opponent", [
      { type: "uint8", dims: engine.frameShape.slice(1), data: frame },
      { type: "int32", dims: [2], data: Int32Array.from(identities) },
      memory,
      { type: "float32", dims: [1], data: Float32Array.of(random.single()) },
    ]);
    const rowAt = (at) => keys.data.subarray(at * KEYS.length, (at + 1) * KEYS.length);
    const acts = hesitation.uniform() < share;
    return Array.from({ length: CHUNK_FRAMES }, (_, at) => (acts ? toChord(rowAt(at)) : 0));
  };
}
