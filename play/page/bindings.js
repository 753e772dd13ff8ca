// Which key does what, in the engine's order of keys. Every tab of the browser shares it.

export const ACTIONS = ["jump", "left", "crouch", "right", "light punch", "light kick", "heavy punch", "heavy kick"];
const WASD = ["KeyW", "KeyA", "KeyS", "KeyD"];
const ARROWS = ["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight"];
const PRESETS = {
  keypad: [[...WASD, "KeyU", "KeyI", "KeyJ", "KeyK"], [...ARROWS, "Numpad7", "Numpad8", "Numpad4", "Numpad5"]],
  laptop: [[...WASD, "KeyR", "KeyT", "KeyF", "KeyG"], [...ARROWS, "KeyI", "KeyO", "KeyK", "KeyL"]],
};
const IN_USE = "wantofight.bindings.1", CUSTOM = "wantofight.custom-bindings.1";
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

function stored(name) {
  try {
    const codes = JSON.parse(localStorage.getItem(name));
    const isWhole = (keys) => keys.length === ACTIONS.length && keys.every((code) => typeof code === "string");
    return codes.length === 2 && codes.every(isWhole) ? codes : null;
  } catch {
    return null;
  }
}

const presetOf = (codes) => Object.keys(PRESETS).find((name) => String(PRESETS[name]) === String(codes)) ?? "custom";

export class Bindings extends EventTarget {
  // Fires "change".
  codes = stored(IN_USE) ?? PRESETS.keypad;

  constructor() {
    super();
    addEventListener("storage", () => this.#take(stored(IN_USE) ?? PRESETS.keypad));
  }

  get preset() {
    return presetOf(this.codes);
  }

  // The person's own keys outlast a switch to a preset.
  get custom() {
    return this.preset === "custom" ? this.codes : stored(CUSTOM);
  }

  has(code) {
    return this.codes.flat().includes(code);
  }

  choose(preset) {
    if (this.preset === "custom") localStorage.setItem(CUSTOM, JSON.stringify(this.codes));
    this.#store(PRESETS[preset] ?? this.custom);
  }

  // An action that already has the code takes this one's old code, so no action is left without a key.
  rebind(player, key, code) {
    const codes = stored(IN_USE) ?? this.codes, old = codes[player][key];
    this.#store(codes.map((keys) => keys.map((other) => (other === old ? code : other === code ? old : other))));
  }

  #store(codes) {
    localStorage.setItem(IN_USE, JSON.stringify(codes));
    this.#take(codes);
  }

  #take(codes) {
    this.codes = codes;
    this.dispatchEvent(new Event("change"));
  }
}
