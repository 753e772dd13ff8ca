// Builds elements, and keeps the keyboard with the game. Text is only ever set as text: names come from game files.

export const $ = (selector, within = document) => within.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const badge = (player) => make("b", { className: "who" }, `${player + 1}P`);

// Player 0's copy of a template, or player 1's.
export function stamp(template, player) {
  const element = $(template).content.firstElementChild.cloneNode(true);
  element.classList.add(`side-${player}`);
  $(".who", element).replaceWith(badge(player));
  return element;
}

export const inDialog = () => Boolean($("dialog[open]"));

// A dialog hands the focus back when it closes, so there must be none to hand back.
export function openDialog(dialog) {
  document.activeElement.blur();
  dialog.showModal();
}

// Resolves to whether the person agrees. Enter and Escape both decline.
export function ask(question, detail, yes, no) {
  return new Promise((resolve) => {
    const answer = (agreed) => () => {
      dialog.close();
      dialog.remove();
      resolve(agreed);
    };
    const dialog = make(
      "dialog",
      { id: "question", oncancel: answer(false) },
      make("h2", {}, question),
      make("p", {}, detail),
      make(
        "p",
        { className: "row" },
        make("button", { onclick: answer(true) }, yes),
        make("button", { className: "primary", autofocus: true, onclick: answer(false) }, no),
      ),
    );
    openDialog(document.body.appendChild(dialog));
  });
}

// Whether a key is meant for a control that was reached with Tab. A closed dialog keeps the focus until the next paint.
export const isForControl = ({ target }) => target.matches?.("button, a") && !target.closest("dialog");

// A clicked control never keeps the focus, or Enter and Space would press it again.
let clicked = false;
addEventListener("keydown", () => (clicked = false), { capture: true });
addEventListener("mousedown", (event) => {
  clicked = true;
  if (!event.target.closest("button, a, summary, label")) return;
  event.preventDefault();
  if (!inDialog()) document.activeElement.blur();
});
// A label hands its box the focus even so.
addEventListener("focusin", ({ target }) => clicked && target.matches?.("[type=checkbox], [type=radio]") && target.blur());
// The second half of a double click would undo or repeat the first, or land on whatever the first put there. Only
// a console's own buttons, such as Coin, are meant to be pressed twice.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not([data-button])")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
