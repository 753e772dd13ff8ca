// Plays the engine a frame at a time, as play/rollback.py does: a chunk is drawn as if the held keys stayed held, and
// drawn again when they change.
//
// A browser may need several frames' time for a chunk, so the picture does not wait for a redraw. Instead a change
// takes effect in the frame that will be due when the redraw ends. If a chunk takes no time, that is Python's rollback.

import { CHUNK_FRAMES, PLAYERS } from "./keys.js";

// In frames' time for one chunk. Above it, there is too seldom time to draw one twice.
const PLAIN_ABOVE = 6;
// Making up for a late change never shortens a hold to less than this many frames, so taps and motions survive.
const KEPT_HOLD = 4;

export class NeuralScreen {
  #shown = 0;
  #due = 0;
  // The latest chunk: the frame after its last, and the states on both sides of it.
  #end = 0;
  #before = null;
  #after;
  // Frames from `#shown` on. While a chunk is drawn again, it ends at the first frame that will change.
  #ahead = [];
  #drawing = null;
  // For each player, the changes of chord that have no frame yet, and those that have.
  #waiting = PLAYERS.map(() => []);
  #placed = PLAYERS.map(() => [{ chord: 0, frame: -1, taken: -1 }]);
  #events = new Map();

  // `chunks` is "auto", "rollback" or "plain". `computers` has a `computerPlayer` or nothing for each player.
  constructor(engine, state, { rate, chunks, computers = [], now = () => performance.now() }) {
    Object.assign(this, { engine, rate, chunks, computers, now });
    this.#after = state;
  }

  get mode() {
    if (this.chunks !== "auto") return this.chunks;
    return (this.engine.cost * this.rate) / 1000 > PLAIN_ABOVE ? "plain" : "rollback";
  }

  // Milliseconds from one frame to the next.
  get pace() {
    return Math.max(1000 / this.rate, this.engine.cost / CHUNK_FRAMES);
  }

  // Takes each player's { chord, events }. Gives the next frame, with its row and the events that it first follows.
  async advance(inputs) {
    inputs.forEach(({ chord, events }, player) => {
      const last = this.#waiting[player].at(-1) ?? this.#placed[player].at(-1);
      if (this.computers[player] || chord === last.chord) return;
      this.#waiting[player].push({ chord, events, taken: this.#shown });
    });
    this.#due = this.now();
    this.#work();
    while (!this.#ahead.length) await this.#drawing;
    const index = this.#shown++, events = this.#events.get(index) ?? [], frame = this.#ahead.shift();
    this.#events.delete(index);
    this.#due += this.pace;
    this.#work();
    return { frame, row: this.#rowAt(index), events };
  }

  #rowAt(index) {
    return this.#placed.map((changes) => changes.findLast(({ frame }) => frame <= index).chord);
  }

  #work() {
    if (this.#drawing) return;
    // In frames: what a chunk takes, and how many will be shown before one that is begun now has been drawn.
    const cost = this.engine.cost / this.pace, wait = Math.max(this.#due - this.now(), 0) / this.pace;
    const lead = Math.max(cost - wait, 0), left = this.#end - this.#shown, rollback = this.mode === "rollback";
    // A redraw must leave time for the chunk after.
    if (rollback && left > 0 && left >= lead + cost) {
      const changed = this.#place(Math.max(this.#shown + Math.round(lead), this.#end - CHUNK_FRAMES), KEPT_HOLD);
      if (changed >= this.#end) return;
      this.#ahead.length = changed - this.#shown;
      this.#start(this.#draw());
    } else if (rollback || left <= lead + 1) {
      this.#place(this.#end, rollback ? KEPT_HOLD : Infinity);
      this.#start(this.#drawNext());
    }
  }

  // Gives each waiting change a frame, from `earliest` on. The result is the first of them.
  #place(earliest, keptHold) {
    let first = Infinity;
    this.#placed.forEach((changes, player) => {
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
      this.#work();
    });
    // A drawing that failed stays, and `advance` meets it when the frames run out.
    this.#drawing.catch(() => {});
  }

  // The computer chooses a whole chunk's keys at once, so they cause no redraw.
  async #drawNext() {
    const first = this.#end;
    this.#before = this.#after;
    this.#end += CHUNK_FRAMES;
    for (const player of PLAYERS) {
      const chords = this.computers[player] ? await this.computers[player](this.#before.frame) : [];
      this.#placed[player].push(...chords.map((chord, index) => ({ chord, frame: first + index })));
    }
    await this.#draw();
  }

  async #draw() {
    const first = this.#end - CHUNK_FRAMES;
    const rows = Array.from({ length: CHUNK_FRAMES }, (_, at) => this.#rowAt(first + at));
    const { frames, after } = await this.engine.draw(this.#before, rows), before = first - this.#shown;
    this.#ahead = [...this.#ahead.slice(0, Math.max(before, 0)), ...frames.slice(Math.max(-before, 0))];
    this.#after = after;
  }
}
