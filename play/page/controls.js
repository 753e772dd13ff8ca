// What the two players hold, from physical key codes and gamepads. Keys are in the engine's order.

export const ACTIONS = ["jump", "left", "crouch", "right", "LP", "LK", "HP", "HK"];
const WASD = ["KeyW", "KeyA", "KeyS", "KeyD"];
const ARROWS = ["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight"];
export const PRESETS = {
  keypad: [[...WASD, "KeyU", "KeyI", "KeyJ", "KeyK"], [...ARROWS, "Numpad7", "Numpad8", "Numpad4", "Numpad5"]],
  laptop: [[...WASD, "KeyR", "KeyT", "KeyF", "KeyG"], [...ARROWS, "KeyI", "KeyO", "KeyK", "KeyL"]],
};
// The standard gamepad: the d-pad, then X, A, Y and B. The left stick doubles the d-pad.
const BUTTONS = [12, 14, 13, 15, 2, 0, 3, 1];
const STICK = [[1, -1], [0, -1], [1, 1], [0, 1]];
const GLYPHS = { ArrowUp: "↑", ArrowLeft: "←", ArrowDown: "↓", ArrowRight: "→" };
const STORED = "wantofight.bindings.1";

export const label = (code) => GLYPHS[code] ?? code.replace(/^(Key|Digit)/, "").replace("Numpad", "#");

export class Controls extends EventTarget {
  // Fires "change" with the time of the input as its `detail`, and "rebind".
  bindings = JSON.parse(localStorage.getItem(STORED)) ?? PRESETS.keypad;
  down = new Set();
  // Gamepads go to these players, in order.
  people = [0, 1];
  #pads = [];

  constructor() {
    super();
    addEventListener("keydown", (event) => this.#key(event, true));
    addEventListener("keyup", (event) => this.#key(event, false));
    addEventListener("blur", () => this.#releaseAll());
    setInterval(() => this.#poll(), 8);
  }

  held(player, key) {
    return this.down.has(this.bindings[player][key]) || Boolean(this.#pads[this.people.indexOf(player)]?.[key]);
  }

  isBound(code) {
    return this.bindings.flat().includes(code);
  }

  use(bindings) {
    this.bindings = bindings;
    localStorage.setItem(STORED, JSON.stringify(bindings));
    this.dispatchEvent(new Event("rebind"));
    this.#releaseAll();
  }

  // An action that already has the code takes this one's old code, so no action is left without a key.
  rebind(player, key, code) {
    const old = this.bindings[player][key];
    this.use(this.bindings.map((codes) => codes.map((own) => (own === old ? code : own === code ? old : own))));
  }

  #key(event, down) {
    // Leave the browser its shortcuts. On a Mac, a key pressed with Command never reports its release.
    if (down && (event.ctrlKey || event.metaKey)) return;
    if (!this.isBound(event.code) || (down && event.target.type === "text")) return;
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
    const pads = document.hasFocus() ? [...(navigator.getGamepads?.() ?? [])].filter(Boolean) : [];
    const tilted = (pad, key) => key < STICK.length && pad.axes[STICK[key][0]] * STICK[key][1] > 0.5;
    const state = pads.map((pad) => BUTTONS.map((button, key) => pad.buttons[button]?.pressed || tilted(pad, key)));
    if (String(state) === String(this.#pads)) return;
    this.#pads = state;
    this.#changed(performance.now());
  }

  #changed(time) {
    this.dispatchEvent(new CustomEvent("change", { detail: time }));
  }
}
