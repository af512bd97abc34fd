// Many approvals of one tool as one card: answer all, tick some, or open one.

import { actingButton } from "../parts/acting.js";
import { argumentList, callName } from "../parts/calls.js";
import { arrange, fill, h, redraw, remember } from "../parts/dom.js";
import { count } from "../words/format.js";
import { t } from "../words/labels.js";
import { reworded } from "../words/rewording.js";
import { alwaysBox, cardFrame } from "./card.js";

const ROWS_AT_A_TIME = 200;

/** An answer covers only rows that are drawn. `onOpen` gives a question a card of its own. */
export function batchCard(first, about, { send, onOpen }) {
  const { card, body, controls, attempt } = cardFrame(t.kind.approval, about);
  const [alike, list, rows] = [h("div"), h("ul.batch"), new Map()];
  const always = alwaysBox(first.tool);
  let [questions, limit] = [[], ROWS_AT_A_TIME];
  const showMore = () => {
    limit += ROWS_AT_A_TIME;
    show(questions);
  };
  const more = h("button.link", { onclick: showMore });

  function newRow(question) {
    const [box, own] = [h("input", { type: "checkbox", onchange: drawButtons }), h("div")];
    const open = h("button.link", { onclick: () => onOpen(question) }, t.openOne);
    return { box, own, element: h("li", h("label.check", box, own), open) };
  }

  function show(open) {
    questions = open;
    const shown = open.slice(0, limit);
    const shared = sharedArguments(shown);
    const listed = ({ args, origins }, isShared) => {
      const entries = Object.entries(args).filter(([name]) => shared.includes(name) === isShared);
      return argumentList(Object.fromEntries(entries), origins);
    };
    redraw(alike, [shared, shown[0].id], () => listed(shown[0], true));
    alike.hidden = shared.length === 0;
    const elements = shown.map((question) => {
      const row = remember(rows, question.id, () => newRow(question));
      redraw(row.own, shared, () => listed(question, false));
      return row.element;
    });
    arrange(list, elements);
    redraw(more, open.length - limit, () => `${t.showMore} (${count(open.length - limit)})`);
    more.hidden = open.length <= limit;
    drawButtons();
  }

  // New buttons for each set of calls, so that a click meant for one set does not answer another.
  function drawButtons() {
    const shown = questions.slice(0, limit);
    const ticked = shown.filter(({ id }) => rows.get(id).box.checked);
    const whole = shown.length < questions.length ? t.these : t.all;
    const [chosen, scope] = ticked.length ? [ticked, t.ticked] : [shown, whole];
    const button = (selector, label, answer) =>
      actingButton(selector, label(count(chosen.length)), () =>
        attempt(() => send(chosen, answer())),
      );
    // `always` would also approve the calls that were left unticked.
    const approval = () => ({ text: "yes", always: !ticked.length && always.box.checked });
    redraw(controls, [ticked.length, whole === t.all, chosen.map(({ id }) => id)], () => [
      button("button.primary", scope.approve, approval),
      button("button.danger", scope.refuse, () => ({ text: "no" })),
      !ticked.length && always.label,
    ]);
  }

  const calls = h("div.call-box", h("div", callName(first)), alike, list, more);
  fill(body, h("p.text", reworded(first.text), " ", t.batchHint), calls);
  return { element: card, show };
}

/** The names of those that are the same in every call, and so are shown once. */
function sharedArguments([first, ...others]) {
  const of = ({ args, origins }, name) => JSON.stringify([args[name], origins[name]]);
  const isShared = (name) => others.every((other) => of(other, name) === of(first, name));
  return others.length ? Object.keys(first.args).filter(isShared) : [];
}
