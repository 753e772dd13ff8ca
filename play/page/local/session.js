// One round, as play/session.py: the clock that turns key events into rows, and rows into frames.

import { computerPlayer } from "./computer.js";
import { KeyExchange } from "./exchange.js";
import { keyFilter } from "./forbidden.js";
import { cancelOpposites, KeyLatch, PLAYERS, toKeys } from "./keys.js";
import { readStanding } from "./reader.js";
import { NeuralScreen } from "./rollback.js";

// Milliseconds that the clock makes up after slow frames. Beyond that, the match runs in slow motion.
const MOST_DEBT = 100;

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export class Session {
  latches = PLAYERS.map(() => new KeyLatch());
  over = false;
  #screen;
  #exchange = null;
  #paused = false;
  #wake = () => {};

  // `request` is the page's "begin" message. If a seat in it is "remote", it also has the `peer` and the `round`.
  constructor(engine, request) {
    Object.assign(this, { engine, request, id: `local-${request.serial}` });
  }

  // The rows of the frames that have been shown.
  get trace() {
    return Array.from({ length: this.#screen.shown }, (_, index) => this.#screen.rowAt(index));
  }

  pause(paused) {
    this.#paused = paused;
    this.#wake();
  }

  end() {
    if (!this.over) this.#exchange?.close();
    this.over = true;
    this.#wake();
  }

  async run(show) {
    const { engine, request: { start, chunks, serial, seats, peer, round } } = this, { rate, local } = engine.cast;
    const computers = PLAYERS.map((player) => this.#computer(player)), remote = peer ? seats.indexOf("remote") : null;
    const screen = new NeuralScreen(engine, await engine.begin(start), { rate, chunks, computers, remote });
    const allowed = PLAYERS.map(() => keyFilter(local.forbidden));
    this.#screen = screen;
    if (peer && !this.over) this.#exchange = new KeyExchange(peer, screen, round);
    for (let due = performance.now(), standing = null; !this.over; ) {
      if (this.#paused) {
        await new Promise((wake) => (this.#wake = wake));
        due = performance.now();
        continue;
      }
      if (screen.shown >= local.most_rows) throw Error("A match lasts at most an hour. Start another.");
      const { frame, row, events, confirmed } = await screen.advance(this.latches.map((latch, player) => {
        const { chord, events } = latch.take();
        return { chord: allowed[player](cancelOpposites(chord)), events };
      }));
      if (this.over) return;
      this.#exchange?.send();
      if (confirmed && engine.reader) {
        standing = { frame: confirmed.number, ...readStanding(engine.reader, confirmed.frame, engine.frameShape[2]) };
      }
      const header = { match: this.id, serial, frame: screen.shown, mode: screen.mode, over: false, events, standing };
      show({ ...header, held: row.map(toKeys) }, [engine.picture(frame)]);
      due = Math.max(due + screen.pace * (this.#exchange?.stretch ?? 1), performance.now() - MOST_DEBT);
      await sleep(due - performance.now());
    }
  }

  #computer(player) {
    const { cast } = this.engine, { seats, start, difficulty } = this.request, { players } = cast.starts[start];
    if (seats[player] !== "policy") return null;
    const [seed] = crypto.getRandomValues(new Uint32Array(1)), allowed = keyFilter(cast.local.forbidden);
    const choose = computerPlayer(this.engine, [players[player], players[1 - player]], seed, difficulty);
    return async (frame) => (await choose(frame)).map(allowed);
  }
}
