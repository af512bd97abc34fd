// What a person must not miss. It floats above every view, and stays until it is dismissed.

import { t } from "../words/labels.js";
import { arrange, h, remember } from "./dom.js";

const KEY = "taskwood-alerts";
const BRIEF_MS = 4_000;
const cards = new Map();
let alerts = JSON.parse(sessionStorage.getItem(KEY)) ?? [];

export const alertList = h("div.alerts");

/** `link` leads to the run that it is about. */
export function tell(text, { link, briefly } = {}) {
  const alert = { text, link, briefly };
  show([...alerts.filter((each) => each.text !== text || each.link !== link), alert]);
  if (briefly) setTimeout(() => dismiss(alert), BRIEF_MS);
}

const dismiss = (alert) => show(alerts.filter((each) => each !== alert));

function show(current) {
  alerts = current;
  arrange(
    alertList,
    alerts.map((alert) => remember(cards, alert, () => card(alert))),
  );
  sessionStorage.setItem(KEY, JSON.stringify(alerts.filter((alert) => !alert.briefly)));
}

function card(alert) {
  const buttons = h(
    "div.buttons",
    alert.link && h("a", { href: alert.link }, t.openRun),
    h("button", { onclick: () => dismiss(alert) }, t.dismiss),
  );
  const words = h("p.text", alert.text);
  return h("div.alert.card.spread", { role: "alert" }, words, !alert.briefly && buttons);
}

show(alerts);
