// Buttons that act on a run. The page changes by itself, so a click counts only if it was meant
// for that very button: not one that has just come, or has slid under a pointer at rest.

import { t } from "../words/labels.js";
import { tell } from "./alerts.js";
import { h, onPageChange } from "./dom.js";

const SETTLE_MS = 600;
const TREMOR_PX = 6;
const places = new WeakMap();
const timers = new WeakMap();
let aim = {}; // the button that the pointer was moved onto, and where

export function actingButton(selector, label, act) {
  function onclick({ detail: clicks, pointerType }) {
    if (clicks === 0) return act(); // by the keyboard, whose focus follows the button
    const wasAimedElsewhere = pointerType !== "touch" && aim.button && aim.button !== button;
    aim = {};
    if (clicks > 1) return;
    if (wasAimedElsewhere || button.ariaDisabled) return tell(t.pageMoved, { briefly: true });
    act();
  }

  const button = h(`${selector}.acting`, { type: "button", onclick }, label);
  return button;
}

/** Resolves to whether the person agrees. The safe answer has the focus. */
export function confirmed(question, label) {
  return new Promise((resolve) => {
    function onclose() {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }

    const buttons = h(
      "div.buttons",
      h("button", { autofocus: true, onclick: () => dialog.close() }, t.notNow),
      actingButton("button.danger", label, () => dialog.close("yes")),
    );
    const content = h("div.stack", h("p.text", question), buttons);
    const dialog = h("dialog.card", { "aria-label": label, onclose }, content);
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** Notes where each button is, and gives those that are new or have moved. */
function unsettled() {
  return [...document.querySelectorAll(".acting")].filter((button) => {
    const { x, y } = button.getBoundingClientRect();
    const [old, now] = [places.get(button), { x, y, onPage: y + scrollY }];
    places.set(button, now);
    const differs = (key) => Math.abs(old[key] - now[key]) > TREMOR_PX;
    return !old || differs("x") || (differs("y") && differs("onPage"));
  });
}

function hold(button) {
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(
    button,
    setTimeout(() => (button.ariaDisabled = null), SETTLE_MS),
  );
}

function takeAim({ target, clientX: x, clientY: y }) {
  const button = target.closest?.(".acting");
  const isTremor = aim.button && Math.hypot(x - aim.x, y - aim.y) <= TREMOR_PX;
  if (button === aim.button || !isTremor) aim = { button, x, y };
}

onPageChange(() => unsettled().forEach(hold));
addEventListener("pointermove", takeAim);
// What the person moves by their own hand is no surprise.
for (const type of ["scrollend", "resize", "input"]) addEventListener(type, unsettled, true);
addEventListener("wheel", () => (aim = {}), { passive: true });
