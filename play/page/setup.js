// Sets a game up: plays it from power-on, and saves a start with each fighter's name and portrait.

import { Controls } from "./controls.js";
import { $, ask, inDialog, make, openDialog, stamp } from "./dom.js";
import { Link } from "./link.js";
import { light, makePad, setUpDialog } from "./pads.js";
import { insist, request } from "./server.js";
import { draw, mark } from "./stage.js";

const FOLLOW_MS = 1000;

if (!(await insist("cast.json")).has_setup) await new Promise(() => location.replace("./"));
const controls = new Controls(), screen = $("figure canvas"), crops = [null, null];
let state = "offline", busy = false, unsavedCrops = false, boxesWanted = 0, listed = null;
// The name of this page's match, and the frame on screen as that name and its number. Another tab may play on.
let match = null, shown = null;

// Nothing is ever written over the picture, from which the portraits are cut.
const tell = (text) => ($("#notice").textContent = text ?? "");
const post = async (path, body) => tell((await request(path, "POST", body)).problem);

const panels = [0, 1].map((player) => {
  const panel = $("main").appendChild(stamp("#player", player));
  const pad = panel.appendChild(makePad(controls, player));
  $("[type=radio]", panel).checked = player === 0;
  for (const button of panel.querySelectorAll("[data-button]")) {
    button.onclick = () => post("setup/presses", { player, button: button.dataset.button });
  }
  controls.addEventListener("change", () => light(pad, (key) => controls.held(player, key)));
  return panel;
});

const link = new Link(controls, {
  open() {
    run();
    showDiscovery();
  },
  close: (reason) => enter("offline", reason),
  error: (message) => enter("paused", message),
  frame(header, [picture]) {
    draw(screen, picture);
    shown = [match, header.frame];
    $("#stage").dataset.frame = header.frame;
    showBoxes();
  },
});

// The console goes on from where it was.
function run() {
  match = String(Math.random());
  link.begin({ start: 0, seats: ["bot", "bot"], setup: match });
  enter("playing");
}

// Frames may still be on their way, and a box must be drawn on the last.
async function pause() {
  link.pause(true);
  enter("pausing");
  const { content: last } = await request("setup/pause", "POST", { match });
  while (state === "pausing" && last?.[0] === match && String(shown) !== String(last)) {
    await new Promise((wake) => setTimeout(wake, 10));
  }
  if (state === "pausing") enter("paused");
}

function enter(next, message) {
  state = document.body.dataset.state = next;
  tell(message);
  $("#pause span").textContent = state === "paused" ? "Resume" : "Pause";
  // While the game runs, the keys are the game's.
  if (state === "playing" && document.activeElement.type === "text") document.activeElement.blur();
  // A box belongs to the frame on which it was drawn.
  [0, 1].forEach((player) => crop(player, null));
  showButtons();
}

function showButtons() {
  const idle = state !== "offline" && state !== "pausing" && !busy;
  $("#pause").disabled = $("#reset").disabled = $("#saved-starts").disabled = !idle;
  $("#keep").disabled = $("#discover").disabled = !idle || state !== "paused";
  for (const field of document.querySelectorAll("[type=text]")) field.disabled = state !== "paused";
  for (const button of document.querySelectorAll("[data-button]")) button.disabled = state !== "playing";
}

function crop(player, box) {
  crops[player] = box;
  unsavedCrops = crops.some(Boolean);
  $("#crops").replaceChildren(...crops.flatMap((drawn, owner) => (drawn ? [mark(owner, drawn, "crop")] : [])));
  const sides = [screen.width, screen.height];
  const [left, top, right, bottom] = (box ?? [0, 0, 0, 0]).map((share, edge) => share * sides[edge % 2]);
  const portrait = Object.assign($("canvas", panels[player]), { width: right - left, height: bottom - top });
  portrait.getContext("2d").drawImage(screen, -Math.round(left), -Math.round(top));
}

function place(event) {
  const { left, top, width, height } = screen.getBoundingClientRect();
  const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
  return shares.map((share) => Math.min(Math.max(share, 0), 1));
}

screen.onpointerdown = (down) => {
  if (state !== "paused") return;
  const player = panels.findIndex((panel) => $("[type=radio]", panel).checked), from = place(down);
  screen.setPointerCapture(down.pointerId);
  screen.onpointermove = (move) => {
    crop(player, [Math.min, Math.max].flatMap((pick) => place(move).map((share, axis) => pick(share, from[axis]))));
    $("[type=radio]", panels[1 - player]).checked = true;
  };
  screen.onlostpointercapture = () => (screen.onpointermove = null);
};

// The game file may be edited at any time, by hand or in another tab.
async function followStarts() {
  const { content } = await request("setup/starts");
  if (content && !busy) showStarts(content);
  setTimeout(followStarts, FOLLOW_MS);
}

function showStarts(content) {
  if (listed === (listed = JSON.stringify(content))) return;
  const { game, starts, boots_to_fight: bootsToFight, problem } = content;
  $("#title").textContent = `Setting up ${game}`;
  $("#record").hidden = !starts.length || Boolean(problem);
  document.body.classList.toggle("boots-to-fight", bootsToFight);
  for (const panel of panels) $("details", panel).open ||= !bootsToFight;
  $("#saved-starts ol").replaceChildren(...starts.map(({ id, names }) => make(
    "li",
    {},
    make("img", { src: `setup/starts/${id}.png`, alt: "" }),
    make("span", {}, names.join(" v ")),
    make("button", { onclick: () => remove(id, names) }, "Remove"),
  )));
  $("#problem").textContent = problem ? `Nothing can be recorded until this is mended. ${problem}` : "";
  showBoxes();
}

// One request at a time, and one more if frames came meanwhile, so that the last frame has its own boxes.
async function showBoxes() {
  if (boxesWanted++) return;
  while (boxesWanted) {
    boxesWanted = 1;
    const { content } = await request("setup/boxes");
    $("#live").replaceChildren(...(content ?? []).map((box, player) => mark(player, box, "found")));
    boxesWanted--;
  }
}

async function showDiscovery() {
  const { content: search } = await request("setup/discovery"), panel = $("#discovery");
  panel.hidden = !search;
  $("#steps").hidden = Boolean(search);
  showBoxes();
  if (!search) return;
  const { running, doing, share, problem, doubts = [], sure = [], changes = [] } = search;
  const outcome = changes.length ? `Proposed: ${changes.join(", ")}. Play on to try the boxes.` : "Nothing to change.";
  $("[role=status]", panel).textContent = running ? `${doing}. The whole search takes a few minutes.` : (problem ?? outcome);
  Object.assign($("progress", panel), { hidden: !running, value: share ?? 0 });
  $("#take").hidden = !changes.length;
  $("#drop").textContent = running ? "Stop" : changes.length ? "Discard" : "Close";
  $("#take").textContent = doubts.length ? "Write to the game file all the same" : "Write to the game file";
  for (const [id, lines] of Object.entries({ doubts, sure })) {
    $(`#${id}`).hidden = !lines.length;
    $(`#${id} ul`).replaceChildren(...lines.map((line) => make("li", {}, line)));
  }
  if (running) setTimeout(showDiscovery, 500);
}

// One change to the game file at a time. Resolves to whether it was made.
async function change(doing, done, ...what) {
  busy = true;
  showButtons();
  tell(doing);
  const { content, problem } = await request(...what);
  busy = false;
  showButtons();
  tell(problem ?? done);
  if (content) showStarts(content);
  return !problem;
}

async function remove(id, names) {
  const question = [`Remove ${names.join(" v ")}?`, "Rounds that were recorded from it stay.", "Remove", "Keep it"];
  if (await ask(...question)) await change("Removing", "Removed.", `setup/starts/${id}`, "DELETE");
}

$("#keep").onclick = async () => {
  const fighters = panels.map((panel, player) => ({ name: $("[type=text]", panel).value, crop: crops[player] }));
  if (fighters.some(({ name }) => !name.trim())) return tell("Name both characters.");
  const done = "Saved. Resume for another start, or go on to record.";
  if (await change("Checking this start", done, "setup/starts", "POST", { shown, fighters })) unsavedCrops = false;
};
$("#discover").onclick = () => post("setup/discovery", { shown }).then(showDiscovery);
$("#drop").onclick = () => request("setup/discovery", "DELETE").then(showDiscovery);
$("#take").onclick = async () => {
  await change("Writing", "Written. A copy of the old game file is beside it.", "setup/discovery/taken", "POST");
  showDiscovery();
};
$("#pause").onclick = async () => {
  if (state === "playing") return pause();
  const question = ["Resume without saving?", "The boxes that you drew belong to this frame.", "Resume", "Stay"];
  if ((!unsavedCrops || (await ask(...question))) && link.isOpen) run();
};
$("#reset").onclick = async () => {
  if (!(await ask("Reset the console?", "Saved starts stay.", "Reset", "Cancel"))) return;
  const { problem } = await request("setup/reset", "POST");
  if (problem) tell(problem);
  else run();
};
$("#open-controls").onclick = () => {
  if (state === "playing") pause();
  openDialog($("#controls"));
};
setUpDialog(controls);
addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.repeat || inDialog()) return;
  // Or this same Escape would close the question that it raises.
  event.preventDefault();
  $("#pause").click();
});
document.addEventListener("visibilitychange", () => document.hidden && state === "playing" && $("#pause").click());
showButtons();
followStarts();
