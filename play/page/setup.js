// Sets a game up: plays it from power-on, and saves a start with each fighter's name and portrait.

import { Controls } from "./controls.js";
import { $ } from "./dom.js";
import { Link } from "./link.js";
import { light, makePad } from "./pads.js";

const controls = new Controls(), screen = $("figure canvas"), crops = [null, null];
const say = (text) => ($("#banner").textContent = text);
const post = (path, body) =>
  fetch(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

const panels = [0, 1].map((player) => {
  const panel = $("main").appendChild($("#player").content.firstElementChild.cloneNode(true));
  const pad = panel.appendChild(makePad(controls, player));
  panel.classList.add(`side-${player}`);
  $("h2", panel).textContent = `Player ${player + 1}`;
  $("[type=radio]", panel).checked = player === 0;
  for (const button of panel.querySelectorAll("[data-button]")) {
    button.onclick = () => post("setup/presses", { player, button: button.dataset.button });
  }
  controls.addEventListener("change", () => light(pad, (key) => controls.held(player, key)));
  return panel;
});

const link = new Link(controls, {
  open() {
    link.begin({ start: 0, seats: ["bot", "bot"], setup: true });
    show(false);
  },
  close: (reason) => say(reason || "The server is out of reach. Trying again"),
  error: say,
  frame(header, [picture]) {
    Object.assign(screen, { width: picture.width, height: picture.height }).getContext("2d").drawImage(picture, 0, 0);
    $("#stage").dataset.frame = header.frame;
  },
});

function show(paused) {
  say("");
  $("#pause").firstChild.data = paused ? "Resume " : "Pause ";
  $("#keep").disabled = !paused;
  // A box belongs to the frame on which it was drawn.
  crops.fill(null);
  panels.forEach((panel) => ($("canvas", panel).width = 0));
}

function place(event) {
  const { left, top, width, height } = screen.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height].map((own) => Math.min(Math.max(own, 0), 1));
}

screen.onpointerdown = (down) => {
  if (link.running) return;
  const player = panels.findIndex((panel) => $("[type=radio]", panel).checked), from = place(down);
  screen.setPointerCapture(down.pointerId);
  screen.onpointermove = (move) => {
    crops[player] = [Math.min, Math.max].flatMap((pick) => place(move).map((own, axis) => pick(own, from[axis])));
    const [left, top, right, bottom] = crops[player].map((own, edge) => own * (edge % 2 ? screen.height : screen.width));
    const portrait = Object.assign($("canvas", panels[player]), { width: right - left, height: bottom - top });
    portrait.getContext("2d").drawImage(screen, -Math.round(left), -Math.round(top));
  };
  screen.onpointerup = () => {
    screen.onpointermove = screen.onpointerup = null;
    $("[type=radio]", panels[1 - player]).checked = true;
  };
};

async function describe() {
  const cast = await (await fetch("cast")).json();
  $("#venue").textContent = `Setting up ${cast.game}: ${cast.names.join(", ") || "no characters yet"}`;
  $("#record").hidden = !cast.starts.length;
}

$("#pause").onclick = () => {
  link.pause(link.running);
  show(!link.running);
};
$("#keep").onclick = async () => {
  const fighters = panels.map((panel, player) => ({ name: $("[type=text]", panel).value, crop: crops[player] }));
  if (fighters.some(({ name }) => !name.trim())) return say("Name both characters.");
  say("Saving");
  const response = await post("setup/starts", fighters);
  say(response.ok ? "Saved. Resume for another start, or go on to record." : (await response.json()).detail);
  await describe();
};
addEventListener("keydown", (event) => event.key === "Escape" && $("#pause").click());
describe();
