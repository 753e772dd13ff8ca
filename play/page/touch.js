// A stick and four buttons for thumbs. A thumb may slide from one to another, which a special move needs.

import { $ } from "./dom.js";

// As a share of the stick's radius. The angle leaves diagonals narrower than the four ways, so walking seldom jumps.
const DEAD_ZONE = 0.25, DIAGONAL = Math.sin(Math.PI / 6);

export function setUpTouch(area, controls) {
  const stick = $("#stick", area), caps = [...area.querySelectorAll("[data-key]")], thumbs = new Map();

  function tilt({ clientX, clientY }) {
    const { left, top, width } = stick.getBoundingClientRect(), radius = width / 2;
    const x = (clientX - left) / radius - 1, y = (clientY - top) / radius - 1, length = Math.hypot(x, y);
    return length < DEAD_ZONE ? [] : [-y, -x, y, x].flatMap((part, key) => (part / length > DIAGONAL ? [key] : []));
  }

  function press({ clientX, clientY }) {
    const cap = document.elementFromPoint(clientX, clientY)?.closest("#attacks [data-key]");
    return cap ? [Number(cap.dataset.key)] : [];
  }

  function follow(event) {
    if (event.type === "pointerdown") thumbs.set(event.pointerId, { read: stick.contains(event.target) ? tilt : press });
    const thumb = thumbs.get(event.pointerId);
    if (!thumb) return;
    thumb.keys = thumb.read(event);
    if (event.type === "pointerup" || event.type === "pointercancel") thumbs.delete(event.pointerId);
    const held = new Set([...thumbs.values()].flatMap(({ keys }) => keys));
    for (const cap of caps) cap.classList.toggle("held", held.has(Number(cap.dataset.key)));
    controls.touch(held, event.timeStamp);
  }

  area.addEventListener("pointerdown", follow);
  // The controls may be hidden under a thumb, as when a round ends.
  for (const type of ["pointermove", "pointerup", "pointercancel"]) addEventListener(type, follow);
  area.addEventListener("contextmenu", (event) => event.preventDefault());

  // The page follows what was used last, since a laptop may have a touch screen and a tablet a keyboard.
  const showTouch = (shown) => document.body.classList.toggle("touch", shown);
  showTouch(matchMedia("(pointer: coarse)").matches);
  addEventListener("click", ({ pointerType }) => pointerType === "touch" && showTouch(true));
  addEventListener("keydown", ({ code }) => controls.down.has(code) && showTouch(false));
}
