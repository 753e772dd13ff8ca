// Ties the page together: choices, the match's state, and what is on screen.

import { Controls } from "./controls.js";
import { $, make } from "./dom.js";
import { Link } from "./link.js";
import { light, makePad, setUpDialog } from "./pads.js";
import { Picker } from "./picker.js";
import { showRounds } from "./rounds.js";

const MODES = { rollback: "Rollback", plain: "Plain chunks", real: "Real game" };
const FULL_RATE = 30, SLOW_BELOW = 27, STORED = "wantofight.choices.1";

const cast = await (await fetch("cast")).json();
if (!cast.starts.length) await new Promise(() => location.replace("setup.html"));
const choices = { start: 0, policy: [false, false], beside: false, ...JSON.parse(sessionStorage.getItem(STORED)) };
const controls = new Controls();
const picker = new Picker(cast, choices.start, changeChoices);
const pads = picker.panels.map((panel, player) => panel.appendChild(makePad(controls, player)));
const policyBoxes = picker.panels.map((panel) => $("input", panel));
const say = (text) => ($("#banner").textContent = text);
let state = "offline", canvases = [];

const link = new Link(controls, {
  open: () => enter("ready"),
  close: (reason) => enter("offline", reason || "The server is out of reach. Trying again"),
  error: (message) => enter("ready", message),
  frame(header, pictures) {
    if (state !== "playing" || pictures.length !== canvases.length) return;
    pictures.forEach((picture, index) => draw(canvases[index], picture));
    pads.forEach((pad, player) => choices.policy[player] && light(pad, (key) => header.held[player][key]));
    $("#mode").textContent = MODES[header.mode];
    $("#stage").dataset.frame = header.frame;
    if (header.match !== choices.match) remember({ match: header.match });
  },
});

function enter(next, message) {
  state = document.body.dataset.state = next;
  say(message ?? { ready: "Press Enter to fight", paused: "Paused", playing: "" }[state]);
  $("#begin").disabled = state === "offline";
  $("#begin").firstChild.data = state === "playing" || state === "paused" ? "Restart " : "Fight ";
  $("#pause").disabled = state !== "playing" && state !== "paused";
  $("#pause").firstChild.data = state === "paused" ? "Resume " : "Pause ";
}

function remember(changes) {
  sessionStorage.setItem(STORED, JSON.stringify(Object.assign(choices, changes)));
  $("#save").disabled = !choices.match;
}

function draw(canvas, picture) {
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.classList.toggle("fine", picture.width > 320);
  }
  canvas.getContext("2d").drawImage(picture, 0, 0);
}

function changeChoices() {
  if (state === "playing") link.pause(true);
  if (state !== "offline") enter("ready");
  remember({ start: picker.start, policy: policyBoxes.map((box) => box.checked), beside: $("#beside").checked });
  controls.people = [0, 1].filter((player) => !choices.policy[player]);
  pads.forEach((pad) => light(pad, () => false));
  $("#real").hidden = cast.neural && !choices.beside;
  $("#generated").hidden = !cast.neural;
  canvases = [...document.querySelectorAll("figure:not([hidden]) canvas")];
  $("#views").classList.toggle("both", canvases.length > 1);
  const preview = make("img", { src: `starts/${choices.start}.png` });
  preview.onload = () => state !== "playing" && canvases.forEach((canvas) => draw(canvas, preview));
}

function begin() {
  // A browser that a program drives is never recorded as a person.
  const seats = choices.policy.map((policy) => (policy ? "policy" : navigator.webdriver ? "bot" : "human"));
  const chunks = new URLSearchParams(location.search).get("chunks");
  link.begin({ start: choices.start, seats, beside: choices.beside, chunks: chunks in MODES ? chunks : "auto" });
  enter("playing");
}

function pause(paused) {
  if (state !== (paused ? "playing" : "paused")) return;
  link.pause(paused);
  enter(paused ? "paused" : "playing");
}

async function save() {
  pause(true);
  $("#save").disabled = true;
  const banner = $("#banner").textContent;
  say("Drawing the video");
  const response = await fetch(`matches/${choices.match}.zip`).catch(() => null);
  if (response?.ok) make("a", { href: URL.createObjectURL(await response.blob()), download: "match.zip" }).click();
  if (state !== "playing") say(response?.ok ? banner : "The server no longer has that match.");
  $("#save").disabled = false;
}

function showFigures() {
  const { rate, delay } = link, slow = state === "playing" && rate !== null && rate < SLOW_BELOW;
  $("#rate").textContent = rate?.toFixed(0) ?? "–";
  $("#delay").textContent = delay === null ? "–" : `${delay.toFixed(0)} ms`;
  $("#slow").hidden = !slow;
  if (slow) $("#slow").textContent = `Slow motion: ${Math.round((100 * rate) / FULL_RATE)}% of full speed`;
}

$("#venue").textContent = cast.neural ? `${cast.game}, drawn by a neural network` : `Recording ${cast.game}`;
$("#setup").hidden = !cast.has_setup;
$("#save").hidden = $("#beside-choice").hidden = !cast.neural;
const canBeBeside = cast.neural && cast.has_game;
Object.assign($("#beside"), { checked: choices.beside && canBeBeside, disabled: !canBeBeside, onchange: changeChoices });
policyBoxes.forEach((box, player) => {
  Object.assign(box, { checked: choices.policy[player] && cast.has_policy, disabled: !cast.has_policy });
  box.onchange = changeChoices;
});
$("#begin").onclick = begin;
$("#pause").onclick = () => pause(state === "playing");
$("#save").onclick = save;
$("#full-screen").onclick = () => $("#stage").requestFullscreen();
$("#open-controls").onclick = () => {
  pause(true);
  $("#controls").showModal();
};
controls.addEventListener("change", () => {
  for (const player of controls.people) light(pads[player], (key) => controls.held(player, key));
});
// A clicked button must not keep the focus, or Enter would press it again.
addEventListener("click", (event) => event.detail && !$("#controls").open && setTimeout(() => document.activeElement.blur()));
addEventListener("keydown", (event) => {
  if (event.repeat || controls.isBound(event.code) || $("#controls").open) return;
  if (event.key === "Enter" && event.target.tagName !== "BUTTON") $("#begin").click();
  if (event.key === "Escape") $("#pause").click();
});
document.addEventListener("visibilitychange", () => document.hidden && pause(true));
setUpDialog($("#controls"), controls);
setInterval(showFigures, 250);
if (!cast.neural) showRounds(say);
changeChoices();
