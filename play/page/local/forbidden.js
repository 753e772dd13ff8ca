// As episodes/forbidden.py: holds back the attack that would complete a move that the engine never learnt.

import { holds } from "./keys.js";

const ATTACKS = [4, 5, 6, 7], KEYPAD_STEPS = [3, -1, -3, 1];
const MIRRORED = { 1: 3, 4: 6, 7: 9, 3: 1, 6: 4, 9: 7 };

// A function that takes one player's chords in order, and gives those that the engine may have.
export function keyFilter({ chords, motions }) {
  const longest = Math.max(1, ...motions.map(({ within }) => within));
  const patterns = motions.flatMap(({ directions, within }) => [[...directions], [...directions].map(
    (direction) => MIRRORED[direction] ?? direction,
  )].map((steps) => ({ pattern: new RegExp(steps.join(".*")), within })));
  let past = "", applied = 0, heldBack = 0;
  return (chord) => {
    heldBack &= chord;
    past = (past + KEYPAD_STEPS.reduce((sum, step, key) => sum + step * holds(chord, key), 5)).slice(-longest);
    const fresh = ATTACKS.filter((key) => holds(chord & ~applied, key));
    if (patterns.some(({ pattern, within }) => pattern.test(past.slice(-within)))) {
      for (const key of fresh) heldBack |= 1 << key;
    }
    for (const keys of chords) {
      if (!keys.every((key) => holds(chord & ~heldBack, key))) continue;
      const inChord = (key) => keys.includes(key);
      heldBack |= 1 << (fresh.findLast(inChord) ?? ATTACKS.findLast(inChord));
    }
    return (applied = chord & ~heldBack);
  };
}
