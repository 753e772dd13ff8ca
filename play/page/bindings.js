// Which key does what, in the engine's order of keys. Every tab of the browser shares it.

import { load, store } from "./storage.js";

export const ACTIONS = ["jump", "left", "crouch", "right", "light punch", "light kick", "heavy punch", "heavy kick"];
const WASD = ["KeyW", "KeyA", "KeyS", "KeyD"];
const ARROWS = ["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight"];
const PRESETS = {
  Laptop: [[...WASD, "KeyR", "KeyT", "KeyF", "KeyG"], [...ARROWS, "KeyI", "KeyO", "KeyK", "KeyL"]],
  Keypad: [[...WASD, "KeyU", "KeyI", "KeyJ", "KeyK"], [...ARROWS, "Numpad7", "Numpad8", "Numpad4", "Numpad5"]],
};
const IN_USE = "wantofight.bindings.1", OWN = "wantofight.custom-bindings.2";
// Version 1 held one set of a person's own.
const ONLY_OWN = "wantofight.custom-bindings.1";
const NAMES = {
  ArrowUp: "↑", ArrowLeft: "←", ArrowDown: "↓", ArrowRight: "→", Backquote: "`", Minus: "-", Equal: "=",
  BracketLeft: "[", BracketRight: "]", Backslash: "\\", Semicolon: ";", Quote: "'", Comma: ",", Period: ".", Slash: "/",
  Add: "+", Subtract: "-", Multiply: "*", Divide: "/", Decimal: ".", Backspace: "Back space", ContextMenu: "Menu",
  IntlBackslash: "Intl \\",
};

export function label(code) {
  if (code.startsWith("Numpad")) return `Num ${label(code.slice("Numpad".length))}`;
  const words = code.replace(/^(Key|Digit)/, "").replace(/^(Shift|Alt)(Left|Right)$/, "$2$1");
  return NAMES[code] ?? words.replace(/([a-z])([A-Z])/g, "$1 $2");
}

// The page and the browser need these.
export const isReserved = (code) => /^$|^(Control|Meta)|^(Enter|Escape)$/.test(code);

function isWhole(codes) {
  const hasAll = (keys) => keys?.length === ACTIONS.length && keys.every?.((code) => typeof code === "string");
  return Array.isArray(codes) && codes.length === 2 && codes.every(hasAll);
}

const same = (one, other) => String(one) === String(other);
const inUse = () => [load("localStorage", IN_USE)].find(isWhole) ?? PRESETS.Laptop;

export class Bindings extends EventTarget {
  // Fires "change".
  codes = inUse();

  constructor() {
    super();
    addEventListener("storage", () => this.#take(inUse()));
  }

  // By name: the presets, and then each set of keys that the person has made.
  get layouts() {
    const own = this.#own.map((codes, index) => [index ? `My keys ${index + 1}` : "My keys", codes]);
    return { ...PRESETS, ...Object.fromEntries(own) };
  }

  get layout() {
    return Object.entries(this.layouts).find(([, codes]) => same(codes, this.codes))[0];
  }

  get isOwn() {
    return !(this.layout in PRESETS);
  }

  has(code) {
    return this.codes.flat().includes(code);
  }

  choose(layout) {
    this.#store(this.layouts[layout], this.#own);
  }

  // An action that already has the code takes this one's old code, so no action is left without a key. A change to a
  // preset makes a new set.
  rebind(player, key, code) {
    const before = (this.codes = inUse()), old = before[player][key];
    const codes = before.map((keys) => keys.map((other) => (other === old ? code : other === code ? old : other)));
    this.#store(codes, this.#own.map((own) => (same(own, before) ? codes : own)));
  }

  forget() {
    this.#store(PRESETS.Laptop, this.#own.filter((own) => !same(own, this.codes)));
  }

  get #own() {
    const stored = load("localStorage", OWN) ?? [load("localStorage", ONLY_OWN)];
    const all = [...Object.values(PRESETS), ...(Array.isArray(stored) ? stored.filter(isWhole) : []), this.codes];
    const distinct = all.filter((codes, index) => all.findIndex((other) => same(other, codes)) === index);
    return distinct.slice(Object.keys(PRESETS).length);
  }

  #store(codes, own) {
    store("localStorage", OWN, own);
    store("localStorage", IN_USE, codes);
    this.#take(codes);
  }

  #take(codes) {
    this.codes = codes;
    this.dispatchEvent(new Event("change"));
  }
}
