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

// The same keys in one line.
export function makeLegend({ bindings }, player) {
  const legend = make("span", { className: `side-${player}` });
  follow(bindings, () => {
    const caps = bindings.codes[player].map((code, key) => make("kbd", { title: ACTIONS[key] }, label(code)));
    legend.replaceChildren(
      badge(player), ...caps.slice(0, 4), " move ", caps[4], caps[6], " punch ", caps[5], caps[7], " kick",
    );
  });
  return legend;
}

export function light(pad, isHeld) {
  [...pad.children].forEach((cap, key) => cap.classList.toggle("held", isHeld(key)));
}

// Adds it to the page, as #controls.
export function setUpDialog(controls) {
  const { bindings } = controls;
  const dialog = document.body.appendChild(make(
    "dialog",
    { id: "controls" },
    make("h2", {}, "Controls"),
    make("p", { id: "layouts", className: "row" }),
    make("div", { id: "bindings", className: "row" }),
    make("p", {}, "To change a key, click it and press the new one. Alone, you can use either player's keys. ",
      "A gamepad works once you press one of its buttons."),
    make("h3", {}, "Does your keyboard drop keys?"),
    make("p", {}, "Many keyboards cannot report some sets of keys at once. Hold all six of a row together."),
    make("ul", { id: "chords" }),
    make("form", { method: "dialog" }, make("button", { id: "forget", type: "button" }, "Delete these keys"), " ",
      make("button", { className: "primary", autofocus: true }, "Done")),
  ));
  let listening = null;
  const listen = (next) => {
    listening?.cap.classList.remove("listening");
    listening = next;
    listening?.cap.classList.add("listening");
  };
  follow(bindings, () => {
    $("#layouts", dialog).replaceChildren(...Object.keys(bindings.layouts).map(
      (name) => make("button", { ariaPressed: name === bindings.layout, onclick: () => bindings.choose(name) }, name),
    ));
    $("#forget", dialog).hidden = !bindings.isOwn;
  });
  $("#forget", dialog).onclick = () => bindings.forget();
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
