// The page's end of a match: sends key changes to whatever hosts it, and measures frame rate and input delay.

import { ServerHost } from "./socket.js";

const RATE_WINDOW_MS = 2000, DELAY_SAMPLES = 21, STALLED_MS = 1000;

export class Link {
  // `on` has open(), close(reason), error(message) and frame(header, pictures).
  running = false;
  #serial = 0;
  #sent;
  #number = 0;
  #sentAt = new Map();
  #delays = [];
  #arrivals = [];
  #ranAt = 0;

  constructor(controls, on, openHost = (handlers) => new ServerHost(handlers)) {
    this.controls = controls;
    this.on = on;
    controls.addEventListener("change", (event) => this.#sendKeys(event.detail));
    this.host = openHost({
      ...on,
      close: (reason) => {
        this.#forget();
        on.close(reason);
      },
      error: (message) => {
        this.#forget();
        on.error(message);
      },
      frame: (header, pictures) => this.#receive(header, pictures),
    });
  }

  begin(request) {
    this.#send({ type: "begin", serial: ++this.#serial, ...request });
    this.#sent = [0, 1].map(() => Array(8).fill(false));
    this.#sentAt.clear();
    this.#delays = [];
    this.#run(true);
  }

  pause(paused) {
    this.#send({ type: "pause", paused });
    this.#run(!paused);
  }

  // Frames of this match that are still on their way are not shown.
  end() {
    this.#send({ type: "end" });
    this.#forget();
  }

  addRealGame() {
    this.#send({ type: "beside" });
  }

  get isOpen() {
    return this.host.isOpen;
  }

  get rate() {
    const [first, last] = [this.#arrivals[0], this.#arrivals.at(-1)];
    return last - first > RATE_WINDOW_MS / 2 ? (1000 * (this.#arrivals.length - 1)) / (last - first) : null;
  }

  get isStalled() {
    return this.running && performance.now() - (this.#arrivals.at(-1) ?? this.#ranAt) > STALLED_MS;
  }

  get delay() {
    return this.#delays.toSorted((a, b) => a - b)[this.#delays.length >> 1] ?? null;
  }

  #run(running) {
    this.running = running;
    this.#ranAt = performance.now();
    this.#arrivals = [];
    this.#sendKeys(performance.now());
  }

  #forget() {
    this.#serial++;
    this.#delays = [];
    this.#run(false);
  }

  #send(message) {
    if (this.isOpen) this.host.send(message);
  }

  #sendKeys(time) {
    if (!this.running) return;
    this.#sent.forEach((keys, player) => keys.forEach((was, key) => {
      const down = this.controls.people.includes(player) && this.controls.held(player, key);
      if (down === was) return;
      keys[key] = down;
      this.#sentAt.set(++this.#number, time);
      this.#sentAt.delete(this.#number - 256);
      this.#send({ type: "key", player, key, down, number: this.#number });
    }));
  }

  #receive(header, pictures) {
    if (header.serial === this.#serial) this.on.frame(header, pictures);
    if (!this.running) return;

    const now = performance.now();
    this.#arrivals = [...this.#arrivals.filter((time) => now - time < RATE_WINDOW_MS), now];
    const delays = header.events.filter((number) => this.#sentAt.has(number)).map((n) => now - this.#sentAt.get(n));
    this.#delays = [...this.#delays, ...delays].slice(-DELAY_SAMPLES);
  }
}
