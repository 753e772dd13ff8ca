// Ties the page together: the choices, the opening demo, the match, and what may end a match.

import { Controls } from "./controls.js";
import { $, ask, inDialog, isForControl, make, openDialog } from "./dom.js";
import { Link } from "./link.js";
import { Match } from "./match.js";
import { light, makeLegend, makePad, setUpDialog } from "./pads.js";
import { Picker } from "./picker.js";
import { Referee } from "./referee.js";
import { showRounds } from "./rounds.js";
import { insist, request } from "./server.js";
import { say, Stage } from "./stage.js";
import { load, store } from "./storage.js";
import { setUpTouch } from "./touch.js";

const BANNERS = {
  demo: ["", "A neural network draws every frame of this fight."],
  ready: ["Ready?"],
  paused: ["Paused"],
};
const COMPUTERS = {
  sees: "A trained opponent, which watches the screen.",
  blind: "It presses keys as people do, but cannot see the screen.",
  none: "The computer learns to play in the first `wantofight run`.",
};
const CHOICES = "wantofight.choices.3", LATEST = "wantofight.latest-match.1", DEMO_SECONDS = 60;

const cast = await insist("cast.json", (problem) => say("", `cast.json could not be fetched: ${problem}`));
if (!cast.starts.length) await new Promise(() => location.replace("setup.html"));
// An exported folder has no server.
const [{ LocalHost }, { setUpInvitations }] = cast.local
  ? await Promise.all([import("./local/host.js"), import("./invitation.js")])
  : [{}, {}];
const controls = new Controls(), stage = new Stage(cast), difficulties = Object.keys(cast.difficulties);
const picker = new Picker(cast, (start) => endMatchFor(() => pick(start)));
const pads = picker.panels.map((panel, player) => panel.appendChild(makePad(controls, player)));
const legends = [0, 1].map((player) => $("#keys").appendChild(makeLegend(controls, player)));
const computerBoxes = picker.panels.map((panel) => $("input", panel));
// A start's number means nothing to a server with another cast.
const stored = load("sessionStorage", CHOICES);
const choices = stored?.cast === cast.id
  ? stored
  : { cast: cast.id, start: picker.order[0], computers: [false, cast.neural], difficulty: difficulties[0], beside: false };
// The match that can be saved, which may be another engine's. None outlives the page or the cast that hosted it.
let latest = cast.local ? null : load("sessionStorage", LATEST);
if (latest?.path === location.pathname && latest.cast !== cast.id) latest = null;
let state = "offline", match = null, demo = null, peer = null, matches = 0, saving = false;
let invite, wantsDemo = cast.neural && !matchMedia("(prefers-reduced-motion)").matches;

const tell = (text) => ($("#notice").textContent = text ?? "");

const link = new Link(controls, {
  start: () => choices.start,
  async open() {
    await checkCast();
    if (link.isOpen) (wantsDemo ? showDemo : getReady)();
    invite ??= setUpInvitations?.(cast, { open: meet, close: part });
  },
  close(reason) {
    stop();
    enter("offline", "", reason);
  },
  error(message) {
    peer?.close(message);
    getReady();
    tell(message);
    checkCast();
  },
  notice: tell,
  frame(header, pictures) {
    stage.showFrame(header, pictures);
    pads.forEach((pad, player) => controls.people.includes(player) || light(pad, (key) => header.held[player][key]));
    match?.see(header);
    if (match && header.match !== latest?.rounds.at(-1)) {
      latest = { cast: cast.id, path: location.pathname, rounds: match.played.slice() };
      store("sessionStorage", LATEST, latest);
      showButtons();
    }
    demo?.see(header.standing);
    if (demo && (demo.result || header.frame > DEMO_SECONDS * cast.rate)) showDemo();
  },
}, LocalHost && ((handlers) => new LocalHost(cast, handlers)));

async function checkCast() {
  if (cast.local || JSON.stringify(await insist("cast.json")) === JSON.stringify(cast)) return;
  await new Promise(() => location.reload());
}

// Who holds each player's keys. A browser that a program drives is never recorded as a person.
function seats() {
  const person = navigator.webdriver ? "bot" : "human";
  if (peer) return peer.isHost ? [person, "remote"] : ["remote", person];
  return choices.computers.map((computer) => (computer || demo ? "policy" : person));
}

function enter(next, ...banner) {
  if (next === "counting" && state !== "counting") stage.showStart(choices.start);
  state = document.body.dataset.state = next;
  say(...(BANNERS[next] ?? banner));
  if (state !== "playing") pads.forEach((pad) => light(pad, () => false));
  stage.showWins(cast.referee && !demo ? (match?.wins ?? [0, 0]) : null);
  $("#begin span").textContent = match
    ? (match.paused ? "Resume" : "Pause")
    : (state === "over" && cast.referee ? "Rematch" : "Fight");
  showButtons();
}

function showButtons() {
  $("#begin").disabled = $("#invite").disabled = $("#rounds").disabled = state === "offline";
  $("#end").disabled = !match;
  $("#save").disabled = state === "offline" || !latest || saving;
}

function choose(changes = {}) {
  store("sessionStorage", CHOICES, Object.assign(choices, changes));
  const { start, computers, difficulty } = choices, taken = seats();
  const computer = demo || !difficulty ? "Computer" : `Computer, ${difficulty}`;
  controls.people = [0, 1].filter((player) => !["policy", "remote"].includes(taken[player]));
  const roles = { policy: computer, remote: "Your friend" }, you = controls.people.length === 1 ? "You" : "";
  picker.show(start);
  stage.showStart(start);
  stage.showPlayers(start, taken.map((seat) => roles[seat] ?? you));
  computerBoxes.forEach((box, player) => (box.checked = computers[player]));
  for (const button of $("#rivals").children) {
    button.ariaPressed = button.value === (computers.includes(true) ? (difficulty ?? "computer") : "two players");
  }
  const people = peer ? controls.people : [0, 1].filter((player) => !computers[player]);
  legends.forEach((legend, player) => (legend.hidden = !people.includes(player)));
  document.body.classList.toggle("online", Boolean(peer));
  $("#invite").textContent = peer ? "Leave" : "Invite a friend";
}

function pick(start) {
  choose({ start });
  peer?.send({ type: "pick", start });
}

function stop() {
  (match ?? link).end();
  match = demo = null;
}

function getReady() {
  stop();
  wantsDemo = false;
  tell("");
  choose();
  if (state !== "offline" || link.isOpen) enter("ready");
}

function showDemo() {
  demo = new Referee(cast);
  choose();
  link.begin({ cast: cast.id, start: choices.start, seats: seats(), difficulty: difficulties[1], demo: true });
  if (document.hidden) link.pause(true);
  enter("demo");
}

// The one way in which a person ends a match. `change` is made only if they agree.
async function endMatchFor(change) {
  if (match) {
    pause(true);
    const question = cast.neural
      ? ["End this match?", "You can still save it until the next one begins.", "End match"]
      : ["End this round?", "What you have played is saved.", "End round"];
    if (!(await ask(...question, "Keep playing"))) return pause(false);
    peer?.send({ type: "end" });
  }
  getReady();
  change();
}

async function begin(number = matches + 1) {
  const asked = new URLSearchParams(location.search).get("chunks"), { start, difficulty, beside } = choices;
  const chunks = asked === "plain" || asked === "rollback" ? asked : "auto";
  const name = (player) => cast.names[cast.starts[start].players[player]];
  getReady();
  if (peer?.isHost) peer.send({ type: "match", start, number });
  const wanted = { cast: cast.id, start, seats: seats(), difficulty, beside, chunks, ...(peer && { peer }) };
  match = new Match(cast, link, wanted, { show: enter, notice: tell, name }, (matches = number));
  const playing = match.play(), { wins } = match, [person, other] = controls.people;
  $("#cabinet").scrollIntoView({ block: "nearest" });
  if (document.hidden || inDialog()) pause(true);
  const winner = await playing, alone = person !== undefined && other === undefined;
  match = null;
  if (winner === null) return enter("over", "Round over");
  const title = alone ? (winner === person ? "You win!" : "You lose") : `${winner + 1}P wins!`;
  enter("over", title, `${name(winner)} takes the match, ${wins[winner]} to ${wins[1 - winner]}`);
  stage.showWins(wins);
}

function pause(paused) {
  if (!match || match.paused === paused) return;
  match.pause(paused);
  peer?.send({ type: "pause", paused });
}

// What Enter does, as Start does on a console. It never ends a match.
function pressStart() {
  if (match) pause(!match.paused);
  else if (peer?.isHost === false) peer.send({ type: "fight" });
  else if (state !== "offline") begin();
}

function meet(friend) {
  const take = (start) => {
    if (!Number.isInteger(start) || !cast.starts[start]) throw Error("there is no such start");
    choices.start = start;
  };
  peer = friend;
  Object.assign(peer.on, {
    pick({ start }) {
      // It may have crossed the host's word to begin.
      if (match) return;
      take(start);
      getReady();
    },
    end: () => (getReady(), tell("Your friend ended the match.")),
    pause({ paused }) {
      match?.pause(Boolean(paused));
      if (document.hidden || inDialog()) pause(true);
    },
  }, peer.isHost ? { fight: () => match || begin() } : {
    match: ({ start, number }) => (take(start), begin(number)),
    result: (result) => match?.hearResult(result),
  });
  getReady();
  if (peer.isHost) pick(choices.start);
  tell(`Connected. You are ${peer.isHost ? 1 : 2}P.`);
}

function part(reason) {
  peer = null;
  getReady();
  if (reason) enter("over", "Disconnected", reason);
}

async function save() {
  pause(true);
  saving = true;
  showButtons();
  const { rounds, path } = latest;
  for (const [index, round] of rounds.entries()) {
    const { content, name, problem } = await link.host.save(round, path);
    tell(problem);
    if (!content) break;
    const download = rounds.length > 1 ? `round-${index + 1}-${name}` : name;
    make("a", { href: URL.createObjectURL(content), download }).click();
  }
  saving = false;
  showButtons();
}

// The page stays where it is unless the other engine loads.
async function switchTo(path) {
  tell("Loading the engine");
  const { problem } = await request(`${path}cast.json`);
  if (problem) tell(problem);
  else location.assign(path + location.search);
}

$("#title").prepend(cast.neural ? `${cast.game}, drawn by a neural network` : `Recording ${cast.game}`);
$("#engines").append(...(cast.engines ?? []).map(({ name, path, current }) => make(
  "button", { ariaPressed: current, onclick: () => current || endMatchFor(() => switchTo(path)) }, name,
)));
$("#rivals").append(...(cast.neural ? [...(difficulties.length ? difficulties : ["computer"]), "two players"] : []).map((value) => {
  const computers = () => (choices.computers.includes(true) ? choices.computers : [false, true]);
  const changes = () => (value === "two players"
    ? { computers: [false, false] }
    : { computers: computers(), difficulty: difficulties.find((difficulty) => difficulty === value) });
  return make("button", { value, onclick: () => endMatchFor(() => choose(changes())) }, value);
}));
$("#moves").append(...Object.entries(cast.moves).map(([move, how]) => make("span", {}, make("b", {}, move), how)));
$("#end").textContent = cast.neural ? "End match" : "End round";
$("#setup").hidden = !cast.has_setup;
$("#save").hidden = !cast.neural;
$("#save").textContent = cast.local ? "Save keys" : "Save match";
$("#invite").hidden = !cast.local;
$("#full-screen").hidden = !document.fullscreenEnabled;
$("#beside-choice").hidden = !cast.neural || Boolean(cast.local);
Object.assign($("#beside"), { checked: choices.beside, disabled: !cast.has_game });
$("#beside").onchange = ({ target: { checked: beside } }) => {
  store("sessionStorage", CHOICES, Object.assign(choices, { beside }));
  stage.showReal(beside);
  if (match) match.request.beside = beside;
  if (beside && (match || demo)) link.addRealGame();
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
$("#invite").onclick = () => endMatchFor(() => (peer ? peer.close() : invite()));
$("#begin").onclick = $("#pause").onclick = pressStart;
$("#end").onclick = () => endMatchFor(() => {});
$("#save").onclick = save;
$("#setup").onclick = () => endMatchFor(() => location.assign("setup.html"));
$("#full-screen").onclick = () => {
  if (document.fullscreenElement) document.exitFullscreen();
  else $("#cabinet").requestFullscreen().catch(() => tell("The browser refused full screen."));
};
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
  if (event.key === "Escape") demo ? getReady() : pause(!match?.paused);
});
document.addEventListener("visibilitychange", () => {
  if (demo) link.pause(document.hidden);
  else if (document.hidden) pause(true);
});
// The browser keeps for itself the Escape that leaves full screen.
document.addEventListener("fullscreenchange", () => document.fullscreenElement || pause(true));
setUpDialog(controls);
setUpTouch($("#touch"), controls);
setInterval(() => stage.showFigures(link, Boolean(peer)), 250);
if (!cast.neural) showRounds(tell);
stage.showReal(choices.beside);
choose();
