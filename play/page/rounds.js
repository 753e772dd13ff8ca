// The list of recorded rounds. Each has its own button, so a click can only mean the round that it is on.

import { $, make } from "./dom.js";
import { request } from "./server.js";

const REFRESH_MS = 500;
const STATES = {
  playing: { note: "Recording" },
  saving: { note: "Saving" },
  failed: { note: "Not saved", button: "Try again", action: "retry" },
  saved: { note: "Saved", button: "Discard", action: "discard" },
  versioned: { note: "In the dataset" },
  discarded: { note: "Discarded", button: "Undo", action: "restore" },
};
const SEATS = { policy: " (computer)", bot: " (bot)" };

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function showRounds(tell) {
  const list = $("#rounds ol"), lines = new Map();
  let asked = 0, answered = 0;

  // Lines are changed in place, since a click is lost if its button is replaced under the pointer.
  function draw({ id, state, names, sources, episodes, seconds, problem }) {
    if (!lines.has(id)) lines.set(id, make("li", {}, make("time"), make("span"), make("em"), make("button")));
    const line = lines.get(id), [length, players, status, button] = line.children, look = STATES[state];
    const write = (element, text) => element.textContent !== text && (element.textContent = text);
    line.className = state;
    write(length, episodes ? clock(seconds) : "");
    write(players, names.map((name, player) => name + (SEATS[sources[player]] ?? "")).join(" v ") || id);
    write(status, problem ? `${look.note}: ${problem} Its keys are kept.` : look.note);
    write(button, look.button ?? "");
    button.hidden = !look.action;
    button.onclick = async () => {
      tell((await request(`rounds/${encodeURIComponent(id)}/${look.action}`, "POST")).problem);
      await refresh();
    };
    return line;
  }

  async function refresh() {
    const number = ++asked, { content: rounds } = await request("rounds");
    // The link reports a server that has gone.
    if (!rounds || number < answered) return;
    answered = number;
    $("#saved").textContent = `${rounds.count} round${rounds.count === 1 ? "" : "s"} saved, ${clock(rounds.seconds)}`;
    const wanted = rounds.latest.map(draw);
    for (const line of [...list.children]) if (!wanted.includes(line)) line.remove();
    for (const [place, line] of wanted.entries()) {
      if (list.children[place] !== line) list.insertBefore(line, list.children[place] ?? null);
    }
  }

  const poll = () => refresh().finally(() => setTimeout(poll, REFRESH_MS));
  $("#rounds").hidden = false;
  poll();
}
