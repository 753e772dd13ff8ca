// All that full screen shows: the game's picture, who is who, and the banner.

import { $, badge, make, stamp } from "./dom.js";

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

  constructor(cast) {
    this.cast = cast;
    this.main = $(cast.neural ? "#generated" : "#real");
    this.plates = [...document.querySelectorAll(".plates")].flatMap(
      (row) => [0, 1].map((player) => ({ player, plate: row.appendChild(stamp("#plate", player)) })),
    );
    $("#generated").hidden = !cast.neural;
  }

  say(title, hint = "") {
    $("#banner").replaceChildren(title && make("strong", {}, title), hint && make("span", {}, hint));
  }

  showReal(beside) {
    $("#real").hidden = this.cast.neural && !beside;
    $("#stage").classList.toggle("both", beside);
  }

  showStart(index, computers) {
    const { players, boxes } = this.cast.starts[index];
    this.plates.forEach(({ plate, player }) => {
      $("img", plate).src = `portraits/${players[player]}.png`;
      $("span", plate).textContent = this.cast.names[players[player]];
      $("small", plate).hidden = !computers[player];
    });
    for (const marks of document.querySelectorAll(".marks")) {
      marks.replaceChildren(...(boxes ?? []).map((box, player) => mark(player, box, "pointer")));
    }
    delete $("#stage").dataset.frame;
    const preview = (this.#preview = make("img", { src: `starts/${index}.png` }));
    preview.onload = () => {
      if (this.#preview !== preview) return;
      for (const canvas of document.querySelectorAll("figure canvas")) draw(canvas, preview);
    };
  }

  // The match's own picture is the last, after the real game's.
  showFrame(header, pictures) {
    this.#preview = null;
    draw($("canvas", this.main), pictures.at(-1));
    if (pictures.length > 1) draw($("#real canvas"), pictures[0]);
    Object.assign($("#stage").dataset, { frame: header.frame, pictures: pictures.length });
  }
}
