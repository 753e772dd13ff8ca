// The players' panels and the row of starts. Every choice is one of the server's starts, so `start` says it all.

import { $, make, stamp } from "./dom.js";

// Whether player 1 begins on the right, under the other's health bar.
const isSwapped = ({ boxes }) => boxes !== null && boxes[0][0] + boxes[0][2] > boxes[1][0] + boxes[1][2];

export class Picker {
  // `onPick(start)` is only a wish. `show` grants it.
  constructor(cast, onPick) {
    this.cast = cast;
    this.onPick = (start) => start !== this.start && onPick(start);
    // The starts' numbers, those with the usual sides first.
    this.order = [...cast.starts.keys()].sort((a, b) => isSwapped(cast.starts[a]) - isSwapped(cast.starts[b]));
    this.panels = [0, 1].map((player) => this.#panel(player));
  }

  show(start) {
    this.start = start;
    const { names, starts } = this.cast, pair = starts[start].players;
    this.panels.forEach((panel, player) => {
      $(".portrait", panel).src = `portraits/${pair[player]}.png`;
      $(".name", panel).textContent = names[pair[player]];
      [...$(".roster", panel).children].forEach((button, identity) => {
        button.ariaPressed = identity === pair[player];
        button.disabled = this.#startFor(player, identity) === undefined;
      });
    });
    const alike = this.order.filter((index) => String(starts[index].players) === String(pair));
    const row = $("#starts");
    if (String(alike) !== String(this.alike)) row.replaceChildren(...alike.map((index) => this.#thumbnail(index)));
    this.alike = alike;
    alike.forEach((index, place) => (row.children[place].ariaPressed = index === start));
  }

  #panel(player) {
    const panel = stamp("#player", player);
    $(".roster", panel).append(...this.cast.names.map((name, identity) => make(
      "button",
      { title: name, onclick: () => this.onPick(this.#startFor(player, identity)) },
      make("img", { src: `portraits/${identity}.png`, alt: name }),
    )));
    return $("main").appendChild(panel);
  }

  #thumbnail(index) {
    return make(
      "button",
      { title: `Start ${index}`, onclick: () => this.onPick(index) },
      make("img", { src: `starts/${index}.png`, alt: `Start ${index}` }),
      isSwapped(this.cast.starts[index]) ? make("small", {}, "Sides swapped") : "",
    );
  }

  // Keeps the opponent if a start allows it. Taking the opponent's character swaps the two.
  #startFor(player, identity) {
    const pairOf = (index) => this.cast.starts[index].players, now = pairOf(this.start);
    if (now[player] === identity) return this.start;
    const opponent = now[1 - player] === identity ? now[player] : now[1 - player];
    const fitting = this.order.filter((index) => pairOf(index)[player] === identity);
    return fitting.find((index) => pairOf(index)[1 - player] === opponent) ?? fitting[0];
  }
}
