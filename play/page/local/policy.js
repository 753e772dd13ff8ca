// The keyboard policy of policy/sampler.py, for one player.

import { cancelOpposites } from "./keys.js";
import { Random } from "./random.js";

const CHANGES = 3;

const line = ({ data, dims }, index) => data.subarray(index * dims[1], (index + 1) * dims[1]);
const gelu = (x) => x * (0.5 + 0.5 * Math.tanh(0.7978846 * (x + 0.044715 * x * x * x)));

// `recent` is the window of chords, the latest first.
function logits(weights, recent) {
  const holds = [];
  for (const chord of recent) {
    if (holds.at(-1)?.chord !== chord) holds.push({ chord, length: 0 });
    holds.at(-1).length++;
  }
  let x = Array.from({ length: CHANGES }, (_, index) => holds[index] ?? { chord: 0, length: 0 }).flatMap(
    ({ chord, length }) => [...line(weights["chord.weight"], chord), ...line(weights["length.weight"], length)],
  );
  for (const layer of [0, 2, 4]) {
    const input = layer ? x.map(gelu) : x, matrix = weights[`layers.${layer}.weight`];
    x = Array.from(weights[`layers.${layer}.bias`].data, (bias, unit) => (
      line(matrix, unit).reduce((sum, weight, index) => sum + weight * input[index], bias)
    ));
  }
  x[recent[0]] += x.pop();
  return x.map((logit, chord) => (cancelOpposites(chord) === chord ? logit : -Infinity));
}

// Chords without end.
export function* policyChords(weights, seed) {
  const random = new Random(seed), recent = Array(weights["length.weight"].dims[0] - 1).fill(0);
  for (;;) {
    const scores = logits(weights, recent), best = Math.max(...scores);
    let total = 0;
    const odds = scores.map((score) => (total += Math.exp(score - best))), drawn = random.uniform() * total;
    recent.pop();
    recent.unshift(odds.filter((sum) => sum <= drawn).length);
    yield recent[0];
  }
}
