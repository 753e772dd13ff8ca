// Draws a player's keys, and runs the dialog that rebinds them and checks for dropped chords.

import { ACTIONS, isReserved, label } from "./bindings.js";
import { $, badge, make } from "./dom.js";

// A diagonal jump or a crouch with an attack, for both players at once.
const CHORDS = [[[0, 3, 4], [0, 1, 4]], [[2, 1, 7], [2, 3, 7]], [[0, 1, 6], [0, 3, 5]]];
const PATIENCE_MS = 1500;

function follow(bindings, draw) {
  bindings.addEventListener("change", draw);
  draw();
}

export function makePad({ bindings }, player, tag = "span") {
  const pad = make("div", { className: `pad side-${player}` }, ...ACTIONS.map(() => make(tag)));
  follow(bindings, () => [...pad.children].forEach((cap, key) => {
    const name = label(bindings.codes[player][key]);
    cap.style.gridArea = `k${key}`;
    cap.replaceChildren(make("b", { className: name.length > 2 ? "long" : "" }, name), make("small", {}, ACTIONS[key]));
  }));
  return pad;
}

export function light(pad, isHeld) {
  [...pad.children].forEach((cap, key) => cap.classList.toggle("held", isHeld(key)));
}

export function setUpDialog(dialog, controls) {
  const { bindings } = controls;
  let listening = null;
  const listen = (next) => {
    listening?.cap.classList.remove("listening");
    listening = next;
    listening?.cap.classList.add("listening");
  };
  for (const button of dialog.querySelectorAll("[data-preset]")) {
    const { preset } = button.dataset;
    button.onclick = () => bindings.choose(preset);
    follow(bindings, () => {
      button.ariaPressed = preset === bindings.preset;
      button.disabled = preset === "custom" && !bindings.custom;
    });
  }
  for (const player of [0, 1]) {
    const pad = makePad(controls, player, "button");
    [...pad.children].forEach((cap, key) => (cap.onclick = () => listen({ cap, player, key })));
    controls.addEventListener("change", () => light(pad, (key) => controls.held(player, key)));
    $("#bindings", dialog).append(make("div", { className: `side-${player}` }, badge(player), pad));
  }
  addEventListener("keydown", (event) => {
    if (!listening || !dialog.open) return;
    event.preventDefault();
    event.stopPropagation();
    if (!isReserved(event.code)) bindings.rebind(listening.player, listening.key, event.code);
    listen(null);
  }, { capture: true });
  dialog.onclose = () => dialog.open || listen(null);
  $("#chords", dialog).append(...CHORDS.map((chord) => chordCheck(controls, chord)));
}

function chordCheck(controls, chord) {
  const row = make("li"), verdict = make("span");
  let codes, caps, timer;
  follow(controls.bindings, () => {
    codes = chord.flatMap((keys, player) => keys.map((key) => controls.bindings.codes[player][key]));
    caps = codes.map((code) => make("kbd", {}, label(code)));
    verdict.textContent = "";
    row.replaceChildren(...caps, verdict);
  });
  controls.addEventListener("change", () => {
    const missing = codes.filter((code) => !controls.down.has(code));
    caps.forEach((cap, index) => cap.classList.toggle("held", !missing.includes(codes[index])));
    clearTimeout(timer);
    if (!missing.length) verdict.textContent = "All six arrive.";
    else if (missing.length <= 4 && controls.down.size === codes.length - missing.length) {
      const advice = `Not arriving: ${missing.map(label).join(", ")}. If you hold them, rebind them.`;
      timer = setTimeout(() => (verdict.textContent = advice), PATIENCE_MS);
    }
  });
  return row;
}
