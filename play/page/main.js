// Ties the page together: the choices, the match's state, and what may end a match.

import { Controls } from "./controls.js";
import { $, ask, inDialog, isForControl, make, openDialog } from "./dom.js";
import { Link } from "./link.js";
import { light, makePad, setUpDialog } from "./pads.js";
import { Picker } from "./picker.js";
import { showRounds } from "./rounds.js";
import { insist } from "./server.js";
import { Stage } from "./stage.js";

const MODES = { rollback: "Rollback", plain: "Plain chunks", real: "Real game" };
const BANNERS = {
  ready: ["Ready?", "Press Enter to fight"],
  playing: ["Fight!"],
  paused: ["Paused", "Press Enter to go on"],
  over: ["Round over", "Press Enter for the next"],
};
const COMPUTERS = {
  sees: "A trained opponent, which watches the screen.",
  blind: "It presses keys as people do, but cannot see the screen.",
  none: "The computer learns to play in the first `wantofight run`.",
};
const SLOW_BELOW = 0.9, STORED = "wantofight.choices.2";

const cast = await insist("cast.json");
if (!cast.starts.length) await new Promise(() => location.replace("setup.html"));
// An exported folder has no server.
const { LocalHost } = cast.local ? await import("./local/host.js") : {};
const controls = new Controls(), stage = new Stage(cast);
const picker = new Picker(cast, (start) => endMatchFor(() => choose({ start })));
const pads = picker.panels.map((panel, player) => panel.appendChild(makePad(controls, player)));
const computerBoxes = picker.panels.map((panel) => $("input", panel));
// A start's number, and a match's, mean nothing to a server with another cast.
const stored = JSON.parse(sessionStorage.getItem(STORED));
const choices = stored?.cast === cast.id
  ? stored
  : { cast: cast.id, start: picker.order[0], computers: [false, false], beside: false, match: null };
// Nor does a match outlive the page that hosted it.
if (cast.local) choices.match = null;
let state = "offline", mode = null, saving = false;

const inMatch = () => state === "playing" || state === "paused";
const tell = (text) => ($("#notice").textContent = text ?? "");

const link = new Link(controls, {
  async open() {
    await checkCast();
    if (link.isOpen) getReady();
  },
  close: (reason) => enter("offline", ["", reason]),
  error(message) {
    getReady();
    tell(message);
    checkCast();
  },
  notice: tell,
  frame(header, pictures) {
    stage.showFrame(header, pictures);
    pads.forEach((pad, player) => choices.computers[player] && light(pad, (key) => header.held[player][key]));
    mode = MODES[header.mode];
    if (header.match !== choices.match) remember({ match: header.match });
    if (!header.over) return;
    link.end();
    enter("over");
  },
}, LocalHost && ((handlers) => new LocalHost(cast, handlers)));

async function checkCast() {
  if (!cast.local && (await insist("cast.json")).id !== cast.id) await new Promise(() => location.reload());
}

function enter(next, banner = BANNERS[next]) {
  state = document.body.dataset.state = next;
  stage.say(...banner);
  if (!inMatch()) mode = null;
  $("#begin span").textContent = { playing: "Pause", paused: "Resume" }[state] ?? "Fight";
  showButtons();
  showFigures();
}

function showButtons() {
  $("#begin").disabled = state === "offline";
  $("#end").disabled = !inMatch();
  $("#save").disabled = state === "offline" || !choices.match || saving;
  $("#rounds").disabled = state === "offline";
}

function showFigures() {
  const { rate, delay } = link, slow = rate !== null && rate < SLOW_BELOW * cast.rate;
  $("#rate").textContent = rate?.toFixed(0) ?? "–";
  $("#delay").textContent = delay === null ? "–" : `${delay.toFixed(0)} ms`;
  $("#mode").textContent = mode ?? "–";
  $("#runtime").textContent = link.host.runsOn ? ` on ${link.host.runsOn}` : "";
  $("#slow").hidden = !slow;
  if (slow) $("#slow").textContent = `Slow motion: ${Math.round((100 * rate) / cast.rate)}% of full speed`;
}

function remember(changes) {
  sessionStorage.setItem(STORED, JSON.stringify(Object.assign(choices, changes)));
  showButtons();
}

function choose(changes) {
  remember(changes);
  picker.show(choices.start);
  stage.showStart(choices.start, choices.computers);
  controls.people = [0, 1].filter((player) => !choices.computers[player]);
  computerBoxes.forEach((box, player) => (box.checked = choices.computers[player]));
  pads.forEach((pad) => light(pad, () => false));
}

function getReady() {
  tell("");
  choose({});
  enter("ready");
}

// The one way in which a person ends a match. `change` is made only if they agree.
async function endMatchFor(change) {
  if (inMatch()) {
    pause(true);
    const question = cast.neural
      ? ["End this match?", "You can still save it until the next one begins.", "End match"]
      : ["End this round?", "What you have played is saved.", "End round"];
    if (!(await ask(...question, "Keep playing"))) return pause(false);
    link.end();
  }
  change();
  if (state !== "offline") getReady();
}

function begin() {
  // A browser that a program drives is never recorded as a person.
  const seats = choices.computers.map((computer) => (computer ? "policy" : navigator.webdriver ? "bot" : "human"));
  const asked = new URLSearchParams(location.search).get("chunks");
  const chunks = asked === "plain" || asked === "rollback" ? asked : "auto";
  getReady();
  link.begin({ cast: cast.id, start: choices.start, seats, beside: choices.beside, chunks });
  enter("playing");
}

function pause(paused) {
  if (state !== (paused ? "playing" : "paused")) return;
  link.pause(paused);
  enter(paused ? "paused" : "playing");
}

// What Enter does, as Start does on a console. It never ends a match.
function pressStart() {
  if (inMatch()) pause(state === "playing");
  else if (state !== "offline") begin();
}

async function save() {
  pause(true);
  saving = true;
  showButtons();
  const { content, name, problem } = await link.host.save(choices.match);
  saving = false;
  showButtons();
  tell(problem);
  if (content) make("a", { href: URL.createObjectURL(content), download: name }).click();
}

$("#title").prepend(cast.neural ? `${cast.game}, drawn by a neural network` : `Recording ${cast.game}`);
$("#engines").append(...(cast.engines ?? []).map(({ name, path, current }) => make(
  "button",
  { ariaPressed: current, onclick: () => current || endMatchFor(() => location.assign(path + location.search)) },
  name,
)));
for (const panel of picker.panels) $(".move", panel).hidden = !cast.throws;
$("#end").textContent = cast.neural ? "End match" : "End round";
$("#setup").hidden = !cast.has_setup;
$("#save").hidden = !cast.neural;
$("#save").textContent = cast.local ? "Save keys" : "Save match";
$("#beside-choice").hidden = !cast.neural || Boolean(cast.local);
Object.assign($("#beside"), { checked: choices.beside, disabled: !cast.has_game });
$("#beside").onchange = ({ target }) => {
  remember({ beside: target.checked });
  stage.showReal(choices.beside);
  if (choices.beside && inMatch()) link.addRealGame();
};
computerBoxes.forEach((box, player) => {
  box.disabled = !cast.has_policy;
  box.parentElement.title = COMPUTERS[cast.has_opponent ? "sees" : cast.has_policy ? "blind" : "none"];
  box.onchange = () => {
    const computers = choices.computers.with(player, box.checked);
    box.checked = choices.computers[player];
    endMatchFor(() => choose({ computers }));
  };
});
$("#begin").onclick = pressStart;
$("#end").onclick = () => endMatchFor(() => {});
$("#save").onclick = save;
$("#setup").onclick = () => endMatchFor(() => location.assign("setup.html"));
$("#full-screen").onclick = () => $("#stage").requestFullscreen().catch(() => tell("The browser refused full screen."));
$("#open-controls").onclick = () => {
  pause(true);
  openDialog($("#controls"));
};
controls.addEventListener("change", () => {
  for (const player of controls.people) light(pads[player], (key) => controls.held(player, key));
});
controls.addEventListener("start", () => inDialog() || pressStart());
addEventListener("keydown", (event) => {
  if (event.repeat || controls.bindings.has(event.code) || inDialog()) return;
  if (event.key === "Enter" && !isForControl(event)) pressStart();
  if (event.key === "Escape") pause(state === "playing");
});
document.addEventListener("visibilitychange", () => document.hidden && pause(true));
// The browser keeps for itself the Escape that leaves full screen.
document.addEventListener("fullscreenchange", () => document.fullscreenElement || pause(true));
setUpDialog($("#controls"), controls);
setInterval(showFigures, 250);
if (!cast.neural) showRounds(tell);
stage.showReal(choices.beside);
choose({});
