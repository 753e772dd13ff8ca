// The list of recorded rounds.

import { $, make } from "./dom.js";

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function showRounds(say) {
  let latest = [];
  async function refresh() {
    // The link reports a server that has gone.
    const response = await fetch("rounds").catch(() => null);
    if (!response?.ok) return;
    const rounds = await response.json();
    latest = rounds.latest;
    if (rounds.problem) say(rounds.problem);
    $("#saved").textContent = `${rounds.count} round${rounds.count === 1 ? "" : "s"} saved, ${clock(rounds.seconds)}`;
    $("#discard").disabled = !latest.length;
    $("#rounds ol").replaceChildren(...latest.map(({ names, sources, seconds }) => {
      const players = names.map((name, player) => `${name} (${sources[player]})`);
      return make("li", {}, `${clock(seconds)} · ${players.join(" v ")}`);
    }));
  }
  $("#discard").onclick = async () => {
    const response = await fetch(`rounds/${encodeURIComponent(latest[0].id)}`, { method: "DELETE" });
    if (!response.ok) say((await response.json()).detail);
    await refresh();
  };
  $("#rounds").hidden = false;
  setInterval(refresh, 1000);
  refresh();
}
