// What the two players hold, from physical key codes, gamepads and a touch screen. Keys are in the engine's order.

import { Bindings } from "./bindings.js";

// The standard gamepad: the d-pad, then X, A, Y and B, then Start. The left stick doubles the d-pad.
const BUTTONS = [12, 14, 13, 15, 2, 0, 3, 1, 9], START = 8;
const STICK = [[1, -1], [0, -1], [1, 1], [0, 1]];

// A page with no HTTPS has none, and a frame may be refused them.
function gamepads() {
  try {
    return [...navigator.getGamepads()].filter(Boolean);
  } catch {
    return [];
  }
}

export class Controls extends EventTarget {
  // Fires "change" with the time of the input as its `detail`, and "start" for a gamepad's Start button.
  bindings = new Bindings();
  down = new Set();
  // Gamepads go to these players, in order, and touches to the first. One who plays alone has both players' keys.
  people = [0, 1];
  #pads = [];
  #touched = new Set();

  constructor() {
    super();
    addEventListener("keydown", (event) => this.#key(event, true));
    addEventListener("keyup", (event) => this.#key(event, false));
    addEventListener("blur", () => this.#releaseAll());
    this.bindings.addEventListener("change", () => this.#releaseAll());
    setInterval(() => this.#poll(), 8);
  }

  held(player, key) {
    const place = this.people.indexOf(player), { codes } = this.bindings;
    const own = this.people.length === 1 && place === 0 ? codes : [codes[player]];
    const touched = place === 0 && this.#touched.has(key);
    return own.some((keys) => this.down.has(keys[key])) || touched || Boolean(this.#pads[place]?.[key]);
  }

  touch(keys, time) {
    this.#touched = keys;
    this.#changed(time);
  }

  #key(event, down) {
    // Leave the browser its shortcuts. On a Mac, a key pressed with Command never reports its release.
    if (down && (event.ctrlKey || event.metaKey)) return;
    // A text field gets what is typed into it, but not the repeats of a key that was held before it had the focus.
    if (!this.bindings.has(event.code) || (event.target.type === "text" && !this.down.has(event.code))) return;
    event.preventDefault();
    if (down) this.down.add(event.code);
    else this.down.delete(event.code);
    this.#changed(event.timeStamp);
  }

  #releaseAll() {
    this.down.clear();
    this.#pads = [];
    this.#changed(performance.now());
  }

  #poll() {
    const pads = document.hasFocus() ? gamepads() : [];
    const tilted = (pad, key) => key < STICK.length && pad.axes[STICK[key][0]] * STICK[key][1] > 0.5;
    const state = pads.map((pad) => BUTTONS.map((button, key) => pad.buttons[button]?.pressed || tilted(pad, key)));
    if (String(state) === String(this.#pads)) return;
    const started = state.some((pad, index) => pad[START] && !this.#pads[index]?.[START]);
    this.#pads = state;
    this.#changed(performance.now());
    if (started) this.dispatchEvent(new Event("start"));
  }

  #changed(time) {
    this.dispatchEvent(new CustomEvent("change", { detail: time }));
  }
}
