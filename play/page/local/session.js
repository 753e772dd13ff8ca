// One match, as play/session.py: the clock that turns key events into rows, and rows into frames.

import { computerPlayer } from "./computer.js";
import { keyFilter } from "./forbidden.js";
import { cancelOpposites, KeyLatch, PLAYERS, toKeys } from "./keys.js";
import { NeuralScreen } from "./rollback.js";

// Milliseconds that the clock makes up after slow frames. Beyond that, the match runs in slow motion.
const MOST_DEBT = 100;

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export class Session {
  latches = PLAYERS.map(() => new KeyLatch());
  // The rows of the frames that have been shown.
  trace = [];
  over = false;
  #paused = false;
  #wake = () => {};

  // `request` is the page's "begin" message.
  constructor(engine, request) {
    Object.assign(this, { engine, request, id: `local-${request.serial}` });
  }

  pause(paused) {
    this.#paused = paused;
    this.#wake();
  }

  end() {
    this.over = true;
    this.#wake();
  }

  async run(show) {
    const { engine, request: { start, chunks, serial } } = this, { rate, local } = engine.cast;
    const computers = PLAYERS.map((player) => this.#computer(player));
    const screen = new NeuralScreen(engine, await engine.begin(start), { rate, chunks, computers });
    const allowed = PLAYERS.map(() => keyFilter(local.forbidden));
    for (let due = performance.now(); !this.over; ) {
      if (this.#paused) {
        await new Promise((wake) => (this.#wake = wake));
        due = performance.now();
        continue;
      }
      if (this.trace.length >= local.most_rows) throw Error("A match lasts at most an hour. Start another.");
      const { frame, row, events } = await screen.advance(this.latches.map((latch, player) => {
        const { chord, events } = latch.take();
        return { chord: allowed[player](cancelOpposites(chord)), events };
      }));
      if (this.over) return;
      const header = { match: this.id, serial, frame: this.trace.push(row), mode: screen.mode, over: false, events };
      show({ ...header, held: row.map(toKeys) }, [engine.picture(frame)]);
      due = Math.max(due + screen.pace, performance.now() - MOST_DEBT);
      await sleep(due - performance.now());
    }
  }

  #computer(player) {
    const { cast } = this.engine, { seats, start } = this.request, { players } = cast.starts[start];
    if (seats[player] !== "policy") return null;
    const [seed] = crypto.getRandomValues(new Uint32Array(1)), allowed = keyFilter(cast.local.forbidden);
    const choose = computerPlayer(this.engine, [players[player], players[1 - player]], seed);
    return async (frame) => (await choose(frame)).map(allowed);
  }
}
