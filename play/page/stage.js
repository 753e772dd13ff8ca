// All that full screen shows: the game's picture, who is who, the score and the banner.

import { $, badge, make, stamp } from "./dom.js";
import { ROUNDS_TO_WIN } from "./match.js";

const MODES = { rollback: "Rollback", plain: "Plain chunks", real: "Real game" };
const SLOW_BELOW = 0.9;

export function say(title = "", hint = "") {
  $("#banner").replaceChildren(title && make("strong", {}, title), hint && make("span", {}, hint));
}

export function draw(canvas, picture) {
  if (canvas.width !== picture.width || canvas.height !== picture.height) {
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.classList.toggle("fine", picture.width > 320);
  }
  canvas.getContext("2d")[picture instanceof ImageData ? "putImageData" : "drawImage"](picture, 0, 0);
}

// Marks a player's box, which is in shares of the picture.
export function mark(player, [left, top, right, bottom], className) {
  const element = make("div", { className: `${className} side-${player}` }, badge(player));
  const shares = { left, top, width: right - left, height: bottom - top };
  for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
  return element;
}

export class Stage {
  #preview = null;
  #mode = null;

  constructor(cast) {
    this.cast = cast;
    this.main = $(cast.neural ? "#generated" : "#real");
    this.plates = [...document.querySelectorAll(".plates")].flatMap(
      (row) => [0, 1].map((player) => ({ player, plate: row.appendChild(stamp("#plate", player)) })),
    );
    $("#generated").hidden = !cast.neural;
  }

  showReal(beside) {
    $("#real").hidden = this.cast.neural && !beside;
    $("#stage").classList.toggle("both", beside);
  }

  // `roles` say who holds each player's keys.
  showPlayers(index, roles) {
    this.plates.forEach(({ plate, player }) => {
      const identity = this.cast.starts[index].players[player], name = this.cast.names[identity];
      $("img", plate).src = `portraits/${identity}.png`;
      $("span", plate).textContent = name;
      $("small", plate).textContent = roles[player];
      plate.style.setProperty("--letters", name.length);
    });
  }

  // Null shows no score.
  showWins(wins) {
    this.plates.forEach(({ plate, player }) => $(".wins", plate).replaceChildren(...Array.from(
      { length: wins ? ROUNDS_TO_WIN : 0 }, (_, index) => make("i", { className: index < wins[player] ? "won" : "" }),
    )));
  }

  showFigures({ rate, delay, isStalled, host }, online) {
    const slow = rate !== null && rate < SLOW_BELOW * this.cast.rate;
    const slowness = slow ? `Slow motion: ${Math.round((100 * rate) / this.cast.rate)}% of full speed` : "";
    const texts = {
      rate: rate?.toFixed(0) ?? "–",
      delay: delay === null ? "–" : `${delay.toFixed(0)} ms`,
      mode: (host.isOpen && this.#mode) || "–",
      runtime: host.runsOn ? ` on ${host.runsOn}` : "",
      slow: online && isStalled ? "Waiting for your friend's keys" : slowness,
    };
    for (const [id, text] of Object.entries(texts)) if ($(`#${id}`).textContent !== text) $(`#${id}`).textContent = text;
  }

  showStart(index) {
    const { boxes } = this.cast.starts[index];
    for (const marks of document.querySelectorAll(".marks")) {
      marks.replaceChildren(...(boxes ?? []).map((box, player) => mark(player, box, "pointer")));
    }
    delete $("#stage").dataset.frame;
    this.#mode = null;
    const preview = (this.#preview = make("img", { src: `starts/${index}.png` }));
    preview.onload = () => {
      if (this.#preview !== preview) return;
      for (const canvas of document.querySelectorAll("figure canvas")) draw(canvas, preview);
    };
  }

  // The match's own picture is the last, after the real game's.
  showFrame(header, pictures) {
    this.#preview = null;
    this.#mode = MODES[header.mode];
    draw($("canvas", this.main), pictures.at(-1));
    if (pictures.length > 1) draw($("#real canvas"), pictures[0]);
    Object.assign($("#stage").dataset, { frame: header.frame, pictures: pictures.length });
  }
}
