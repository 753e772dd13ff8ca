// The rules of episodes/keys.py and play/latch.py. A chord is one player's keys as a number, with jump as the lowest
// bit, and a row is both players' chords.

import { ACTIONS } from "../bindings.js";

export const CHUNK_FRAMES = 8, PLAYERS = [0, 1], KEYS = [...ACTIONS.keys()];
const OPPOSITES = [0b0101, 0b1010], MOST_WAITING = 6;

export const holds = (chord, key) => Boolean((chord >> key) & 1);
export const toKeys = (chord) => KEYS.map((key) => holds(chord, key));
export const toChord = (keys) => keys.reduce((chord, down, key) => chord | (down << key), 0);
export const cancelOpposites = (chord) => OPPOSITES.reduce((rest, pair) => (~rest & pair ? rest : rest ^ pair), chord);

// A key trace, as `wantofight generate` reads it.
export function toCsv(rows) {
  const columns = PLAYERS.flatMap((player) => ACTIONS.map((action) => `p${player + 1}_${action.replace(" ", "_")}`));
  return [columns, ...rows.map((row) => row.flatMap(toKeys).map(Number))].map((line) => `${line}\n`).join("");
}

// One player's. A key changes at most once a row, so a tap shorter than a frame still gets a row.
export class KeyLatch {
  #chord = 0;
  #waiting = KEYS.map(() => []);

  push(key, down, number) {
    const waiting = this.#waiting[key];
    if (down === (holds(this.#chord, key) !== (waiting.length % 2 === 1))) return;
    if (waiting.length < MOST_WAITING) waiting.push(number);
    else waiting.pop();
  }

  // The next chord, and the numbers of the events that it is the first to hold.
  take() {
    const changed = KEYS.filter((key) => this.#waiting[key].length);
    for (const key of changed) this.#chord ^= 1 << key;
    return { chord: this.#chord, events: changed.map((key) => this.#waiting[key].shift()) };
  }
}
