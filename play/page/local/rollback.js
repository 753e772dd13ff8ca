// Plays the engine a frame at a time, as play/rollback.py does: a chunk is drawn as if the held keys stayed held, and
// drawn again when they change.
//
// A browser may need several frames' time for a chunk, so the picture does not wait for a redraw. Instead a change
// takes effect in the frame that will be due when the redraw ends. If a chunk takes no time, that is Python's rollback.
//
// A remote player's changes come with frames that may have been shown. Each chunk from there on is then drawn again.

import { CHUNK_FRAMES, PLAYERS } from "./keys.js";

// In frames' time for one chunk. Above it, there is too seldom time to draw one twice.
export const PLAIN_ABOVE = 6;
// Making up for a late change never shortens a hold to less than this many frames, so taps and motions survive.
const KEPT_HOLD = 4;
// The picture waits rather than run further ahead of the last confirmed chunk.
const MOST_PREDICTED = 4 * CHUNK_FRAMES;

export class NeuralScreen {
  shown = 0;
  // For each player, the changes of chord that have a frame.
  placed = PLAYERS.map(() => [{ chord: 0, frame: -1, taken: -1 }]);
  // The remote player's keys are known for the frames before this one.
  remoteFrame;
  #waiting = PLAYERS.map(() => []);
  #events = new Map();
  #due = 0;
  // By number, as { before, rows, frames, after }: the last confirmed chunk, and those that may yet change.
  #chunks = new Map();
  #confirmed = 0;
  #unreported = [];
  // The frame after the latest chunk's last, and the first frame that has to wait for the drawing in hand.
  #end = 0;
  #held = Infinity;
  #drawing = null;
  #redrawn = -1;
  #wake = () => {};

  // `chunks` is "auto", "rollback" or "plain". `computers` has a `computerPlayer` or nothing for each player, and
  // `remote` is the number of the player who is at another browser.
  constructor(engine, state, { rate, chunks, computers = [], remote = null, now = () => performance.now() }) {
    Object.assign(this, { engine, rate, chunks, computers, remote, now });
    this.remoteFrame = remote === null ? Infinity : 0;
    this.#chunks.set(-1, { after: state });
  }

  get mode() {
    if (this.remote !== null) return "rollback";
    if (this.chunks !== "auto") return this.chunks;
    return (this.engine.cost * this.rate) / 1000 > PLAIN_ABOVE ? "plain" : "rollback";
  }

  // Milliseconds from one frame to the next.
  get pace() {
    return Math.max(1000 / this.rate, this.engine.cost / CHUNK_FRAMES);
  }

  // Takes each player's { chord, events }. Gives the next frame, with its row and the events that it first follows.
  // Once for each chunk it also gives `confirmed`: the `number` and `frame` of its last frame, which no key can change.
  async advance(inputs) {
    inputs.forEach(({ chord, events }, player) => {
      const last = this.#waiting[player].at(-1) ?? this.placed[player].at(-1);
      if (this.computers[player] || player === this.remote || chord === last.chord) return;
      this.#waiting[player].push({ chord, events, taken: this.shown });
    });
    this.#due = this.now();
    this.#work();
    while (!this.#nextFrame) await (this.#drawing ?? new Promise((wake) => (this.#wake = wake)));
    const frame = this.#nextFrame, index = this.shown++, events = this.#events.get(index) ?? [];
    this.#events.delete(index);
    this.#due += this.pace;
    this.#work();
    return { frame, row: this.rowAt(index), events, confirmed: this.#unreported.shift() };
  }

  // `changes` are the remote player's next, and no other will come before `frame`.
  receive(changes, frame) {
    this.placed[this.remote].push(...changes);
    this.remoteFrame = Math.max(this.remoteFrame, frame);
    this.#work();
    this.#wake();
  }

  rowAt(index) {
    return this.placed.map((changes) => changes.findLast(({ frame }) => frame <= index).chord);
  }

  get #nextFrame() {
    if (this.shown >= Math.min(this.#held, this.#confirmed * CHUNK_FRAMES + MOST_PREDICTED)) return undefined;
    return this.#chunks.get(Math.floor(this.shown / CHUNK_FRAMES))?.frames[this.shown % CHUNK_FRAMES];
  }

  #rowsOf(number) {
    return Array.from({ length: CHUNK_FRAMES }, (_, at) => this.rowAt(number * CHUNK_FRAMES + at));
  }

  #isStale(number) {
    const { before, rows } = this.#chunks.get(number);
    return before !== this.#chunks.get(number - 1).after || String(rows) !== String(this.#rowsOf(number));
  }

  #confirm() {
    const known = Math.min(this.shown, this.remoteFrame);
    while ((this.#confirmed + 1) * CHUNK_FRAMES <= known && !this.#isStale(this.#confirmed)) {
      this.#chunks.delete(this.#confirmed - 1);
      const frame = this.#chunks.get(this.#confirmed++).frames.at(-1);
      this.#unreported.push({ number: this.#confirmed * CHUNK_FRAMES, frame });
    }
  }

  #work() {
    this.#confirm();
    if (this.#drawing) return;
    // In frames: what a chunk takes, and how many will be shown before one that is begun now has been drawn.
    const cost = this.engine.cost / this.pace, wait = Math.max(this.#due - this.now(), 0) / this.pace;
    const lead = Math.max(cost - wait, 0), left = this.#end - this.shown, rollback = this.mode === "rollback";
    // A redraw must leave time for the chunk after.
    if (rollback && left > 0 && left >= lead + cost) {
      const changed = this.#place(Math.max(this.shown + Math.round(lead), this.#end - CHUNK_FRAMES), KEPT_HOLD);
      const stale = [...this.#chunks.keys()].filter((number) => number >= this.#confirmed && this.#isStale(number));
      if (!stale.length) return;
      if (this.remote === null) this.#held = changed;
      // A rollback is carried through to the latest chunk before another begins, or it might never reach the screen.
      this.#redrawn = stale.includes(this.#redrawn + 1) ? this.#redrawn + 1 : stale[0];
      this.#start(this.#draw(this.#redrawn));
    } else if (rollback || left <= lead + 1) {
      this.#place(this.#end, rollback ? KEPT_HOLD : Infinity);
      this.#start(this.#drawNext());
    }
  }

  // Gives each waiting change a frame, from `earliest` on. The result is the first of them.
  #place(earliest, keptHold) {
    let first = Infinity;
    this.placed.forEach((changes, player) => {
      for (const { chord, events, taken } of this.#waiting[player].splice(0)) {
        const last = changes.at(-1), frame = Math.max(earliest, last.frame + Math.min(taken - last.taken, keptHold));
        changes.push({ chord, frame, taken });
        this.#events.set(frame, [...(this.#events.get(frame) ?? []), ...events]);
        first = Math.min(first, frame);
      }
    });
    return first;
  }

  #start(drawing) {
    this.#drawing = drawing.then(() => {
      this.#drawing = null;
      this.#held = Infinity;
      this.#work();
    });
    // A drawing that failed stays, and `advance` meets it when the frames run out.
    this.#drawing.catch(() => {});
  }

  // The computer chooses a whole chunk's keys at once, so they cause no redraw.
  async #drawNext() {
    const first = this.#end, number = first / CHUNK_FRAMES, { frame } = this.#chunks.get(number - 1).after;
    this.#end += CHUNK_FRAMES;
    for (const player of PLAYERS) {
      const chords = this.computers[player] ? await this.computers[player](frame) : [];
      this.placed[player].push(...chords.map((chord, index) => ({ chord, frame: first + index })));
    }
    await this.#draw(number);
  }

  async #draw(number) {
    const before = this.#chunks.get(number - 1).after, rows = this.#rowsOf(number);
    this.#chunks.set(number, { before, rows, ...(await this.engine.draw(before, rows)) });
  }
}
