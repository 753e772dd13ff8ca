// Draws a player's keys, and runs the dialog that rebinds them and checks for dropped chords.

import { ACTIONS, PRESETS, label } from "./controls.js";
import { $, make } from "./dom.js";

// A diagonal jump or a crouch with an attack, for both players at once.
const CHORDS = [[[0, 3, 4], [0, 1, 4]], [[2, 1, 7], [2, 3, 7]], [[0, 1, 6], [0, 3, 5]]];
const PATIENCE_MS = 1500;

export function makePad(controls, player, tag = "span") {
  const pad = make("div", { className: `pad side-${player}` }, ...ACTIONS.map(() => make(tag)));
  const draw = () => [...pad.children].forEach((cap, key) => {
    cap.style.gridArea = `k${key}`;
    cap.replaceChildren(label(controls.bindings[player][key]), make("small", {}, ACTIONS[key]));
  });
  controls.addEventListener("rebind", draw);
  draw();
  return pad;
}

export function light(pad, isHeld) {
  [...pad.children].forEach((cap, key) => cap.classList.toggle("held", isHeld(key)));
}

export function setUpDialog(dialog, controls) {
  for (const button of dialog.querySelectorAll("[data-preset]")) {
    button.onclick = () => controls.use(PRESETS[button.dataset.preset]);
  }
  let listening = null;
  const listen = (next) => {
    listening?.cap.classList.remove("listening");
    listening = next;
    listening?.cap.classList.add("listening");
  };
  for (const player of [0, 1]) {
    const pad = makePad(controls, player, "button");
    [...pad.children].forEach((cap, key) => (cap.onclick = () => listen({ cap, player, key })));
    controls.addEventListener("change", () => light(pad, (key) => controls.held(player, key)));
    $("#bindings", dialog).append(pad);
  }
  addEventListener("keydown", (event) => {
    if (!listening) return;
    event.preventDefault();
    event.stopPropagation();
    if (/^$|^(Control|Meta)/.test(event.code)) return;
    if (event.code !== "Escape") controls.rebind(listening.player, listening.key, event.code);
    listening.cap.blur();
    listen(null);
  }, { capture: true });
  dialog.onclose = () => listen(null);
  $("#chords", dialog).append(...CHORDS.map((chord) => chordCheck(controls, chord)));
}

function chordCheck(controls, chord) {
  const row = make("li"), verdict = make("span");
  let codes, caps, timer;
  const draw = () => {
    codes = chord.flatMap((keys, player) => keys.map((key) => controls.bindings[player][key]));
    caps = codes.map((code) => make("kbd", {}, label(code)));
    verdict.textContent = "";
    row.replaceChildren(...caps, verdict);
  };
  controls.addEventListener("rebind", draw);
  controls.addEventListener("change", () => {
    const missing = codes.filter((code) => !controls.down.has(code));
    caps.forEach((cap, index) => cap.classList.toggle("held", !missing.includes(codes[index])));
    clearTimeout(timer);
    if (!missing.length) verdict.textContent = "All six arrive.";
    else if (missing.length <= 4 && controls.down.size === codes.length - missing.length) {
      const advice = `Not arriving: ${missing.map(label).join(" ")}. If you hold them, rebind them.`;
      timer = setTimeout(() => (verdict.textContent = advice), PATIENCE_MS);
    }
  });
  draw();
  return row;
}
