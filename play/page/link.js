// The WebSocket: sends key changes, decodes frames, and measures frame rate and input delay.

import { OUT_OF_REACH } from "./server.js";

const RATE_WINDOW_MS = 2000, DELAY_SAMPLES = 21, RETRY_MS = 1000;

export class Link {
  // `on` has open(), close(reason), error(message) and frame(header, pictures).
  running = false;
  #serial = 0;
  #sent;
  #number = 0;
  #sentAt = new Map();
  #delays = [];
  #arrivals = [];
  #decoding = Promise.resolve();

  constructor(controls, on) {
    this.controls = controls;
    this.on = on;
    controls.addEventListener("change", (event) => this.#sendKeys(event.detail));
    this.#connect();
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
    return this.socket.readyState === WebSocket.OPEN;
  }

  get rate() {
    const [first, last] = [this.#arrivals[0], this.#arrivals.at(-1)];
    return last - first > RATE_WINDOW_MS / 2 ? (1000 * (this.#arrivals.length - 1)) / (last - first) : null;
  }

  get delay() {
    return this.#delays.toSorted((a, b) => a - b)[this.#delays.length >> 1] ?? null;
  }

  #run(running) {
    this.running = running;
    this.#arrivals = [];
    this.#sendKeys(performance.now());
  }

  #forget() {
    this.#serial++;
    this.#delays = [];
    this.#run(false);
  }

  #connect() {
    this.socket = new WebSocket(new URL("match", location.href.replace(/^http/, "ws")));
    this.socket.binaryType = "arraybuffer";
    this.socket.onopen = () => this.on.open();
    this.socket.onclose = (event) => {
      this.#forget();
      this.on.close(event.reason || `${OUT_OF_REACH}. Trying again`);
      setTimeout(() => this.#connect(), RETRY_MS);
    };
    this.socket.onmessage = ({ data }) => {
      if (typeof data !== "string") {
        this.#decoding = this.#decoding.then(() => this.#receive(data)).catch(reportError);
        return;
      }
      this.#forget();
      this.on.error(JSON.parse(data).error);
    };
  }

  #send(message) {
    if (this.isOpen) this.socket.send(JSON.stringify(message));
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

  async #receive(data) {
    let end = 4 + new DataView(data).getUint32(0);
    const header = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
    const files = header.sizes.map((size) => new Blob([data.slice(end, (end += size))]));
    const pictures = await Promise.all(files.map((file) => createImageBitmap(file)));
    if (header.serial === this.#serial) this.on.frame(header, pictures);
    pictures.forEach((picture) => picture.close());
    this.#send({ type: "seen" });
    if (!this.running) return;

    const now = performance.now();
    this.#arrivals = [...this.#arrivals.filter((time) => now - time < RATE_WINDOW_MS), now];
    const delays = header.events.filter((number) => this.#sentAt.has(number)).map((n) => now - this.#sentAt.get(n));
    this.#delays = [...this.#delays, ...delays].slice(-DELAY_SAMPLES);
  }
}
