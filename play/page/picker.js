// The players' panels and the row of starts. Every choice is one of the server's starts, so `start` says it all.

import { $, make } from "./dom.js";

export class Picker {
  constructor(cast, start, onPick) {
    this.cast = cast;
    this.onPick = onPick;
    this.panels = [0, 1].map((player) => this.#panel(player));
    this.#show(start < cast.starts.length ? start : 0);
  }

  #panel(player) {
    const panel = $("#player").content.firstElementChild.cloneNode(true);
    panel.classList.add(`side-${player}`);
    $("h2", panel).textContent = `Player ${player + 1}`;
    $(".roster", panel).append(...this.cast.names.map((name, identity) => make(
      "button",
      { title: name, onclick: () => this.#pick(this.#startFor(player, identity)) },
      make("img", { src: `portraits/${identity}.png`, alt: name }),
    )));
    $("main").append(panel);
    return panel;
  }

  // Keeps the opponent if a start allows it. Taking the opponent's character swaps the two.
  #startFor(player, identity) {
    const { starts } = this.cast, now = starts[this.start];
    const opponent = now[1 - player] === identity ? now[player] : now[1 - player];
    const same = starts.findIndex((pair) => pair[player] === identity && pair[1 - player] === opponent);
    return same >= 0 ? same : starts.findIndex((pair) => pair[player] === identity);
  }

  #pick(start) {
    this.#show(start);
    this.onPick();
  }

  #show(start) {
    this.start = start;
    const { names, starts } = this.cast, pair = starts[start];
    this.panels.forEach((panel, player) => {
      $(".portrait", panel).src = `portraits/${pair[player]}.png`;
      $(".name", panel).textContent = names[pair[player]];
      [...$(".roster", panel).children].forEach((button, identity) => {
        button.ariaPressed = identity === pair[player];
        button.disabled = this.#startFor(player, identity) < 0;
      });
    });
    const alike = [...starts.keys()].filter((index) => String(starts[index]) === String(pair));
    $("#starts").replaceChildren(...alike.map((index) => make(
      "button",
      { title: `Start ${index}`, ariaPressed: index === start, onclick: () => this.#pick(index) },
      make("img", { src: `starts/${index}.png`, alt: `Start ${index}` }),
    )));
  }
}
