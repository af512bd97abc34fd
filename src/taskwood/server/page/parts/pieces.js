// Small pieces that several views share.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { asText } from "../data/json.js";
import { t } from "../words/labels.js";

const SHOWN_CHARACTERS = 4_000;

export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;

export const statusPill = (status) =>
  h("span.pill", { "data-status": status }, icon(status), t.status[status]);

export function statusMark(status) {
  const name = t.status[status];
  return h(
    "span.mark",
    { "data-status": status, role: "img", "aria-label": name, title: name },
    icon(status),
  );
}

/** A result may be megabytes long. */
export function longText(text, selector = "div.text") {
  if (text.length <= SHOWN_CHARACTERS) return h(selector, text);
  const more = h("button.link", { onclick: () => fill(whole, text) }, t.showAll);
  const whole = h(selector, text.slice(0, SHOWN_CHARACTERS), "… ", more);
  return whole;
}

/** Never cut short: an approval covers exactly what it shows. */
export function argumentList(args) {
  const rows = Object.entries(args).map(([name, value]) => [
    h("dt", name),
    h("dd.text", asText(value)),
  ]);
  return h("dl.arguments", rows);
}

export const figures = (pairs) =>
  h(
    "dl.figures.card",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const table = (heads, rows) =>
  h(
    "table",
    h("thead", h("tr", heads.map((head) => h("th", { scope: "col" }, head)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))),
  );

/** Gives `attempt`, which does one thing at a time and shows in `problem` why it failed. */
export function attempts(area) {
  const problem = h("p.problem.text", { role: "alert" });
  async function attempt(work) {
    if (area.ariaBusy === "true") return;
    area.ariaBusy = "true";
    fill(problem);
    try {
      await work();
    } catch (error) {
      fill(problem, error.message);
    } finally {
      area.ariaBusy = "false";
    }
  }
  return { attempt, problem };
}

/** Enter sends the field's form, and Shift+Enter starts a line. A phone has no Shift+Enter. */
export function sendOnEnter(event) {
  const isPlainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (isPlainEnter && !matchMedia("(pointer: coarse)").matches) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
}
