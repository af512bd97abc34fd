// Open questions as cards. A card lives as long as its list, so what was typed in it stays.

import { post, runPath } from "../data/api.js";
import { argumentEditor } from "./argument-editor.js";
import { arrange, fill, h, remember } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { t } from "../words/labels.js";
import { argumentList, attempts, sendOnEnter } from "../parts/pieces.js";

/** `about` says what a question belongs to. */
export function questionList({ about, onAnswered }) {
  const element = h("div.stack.questions", { "aria-live": "polite" });
  const [cards, answered] = [new Map(), new Set()];
  const keyOf = ({ runId, id }) => `${runId} ${id}`;

  function cardFor(question) {
    const card = questionCard(question, about(question), () => {
      // The focus goes to the next card, not to its button: a second Enter must approve nothing.
      (card.nextElementSibling ?? card.closest("main"))?.focus({ preventScroll: true });
      answered.add(keyOf(question));
      card.remove();
      onAnswered();
    });
    return card;
  }

  function show(questions) {
    const open = questions.filter((question) => !answered.has(keyOf(question)));
    arrange(
      element,
      open.map((question) => remember(cards, keyOf(question), () => cardFor(question))),
    );
  }

  return { element, show };
}

function questionCard(question, about, onAnswered) {
  const { id, runId, kind, text, tool, args } = question;
  const card = h("article.question.card.stack", { tabindex: -1, "aria-label": t.kind[kind] });
  const [body, buttons] = [h("div.stack"), h("div.buttons")];
  const { attempt, problem } = attempts(card);

  const answer = (text, edited) =>
    attempt(async () => {
      await post(`${runPath(runId)}/answers`, { id, text, args: edited?.() });
      onAnswered();
    });
  // The second half of a double click would land on the card that moves into this one's place.
  const button = (selector, label, act) =>
    h(selector, { onclick: (event) => event.detail <= 1 && act() }, label);
  const call = (shown) => h("div.call-box", h("div.call-name", tool), shown);

  function approve() {
    fill(problem);
    fill(body, call(argumentList(args)));
    fill(
      buttons,
      button("button.primary", t.approve, () => answer("yes")),
      button("button", t.edit, edit),
      button("button.danger", t.refuse, () => answer("no")),
    );
  }

  function edit() {
    const editor = argumentEditor(args, attempt);
    fill(body, call(editor.element));
    fill(
      buttons,
      button("button.primary", t.approveEdited, () => answer("yes", editor.read)),
      button("button", t.discardEdit, () => {
        approve();
        card.focus();
      }),
    );
    body.querySelector("textarea").focus();
  }

  function settle() {
    fill(body, call(argumentList(args)));
    fill(
      buttons,
      button("button", t.done, () => answer("done")),
      button("button", t.again, () => answer("retry")),
      button("button.danger", t.giveUp, () => answer("cancel")),
    );
  }

  function reply() {
    const field = h("textarea", {
      "aria-label": t.yourAnswer,
      placeholder: t.yourAnswer,
      required: true,
      rows: 1,
      onkeydown: sendOnEnter,
    });
    const onsubmit = (event) => {
      event.preventDefault();
      answer(field.value);
    };
    fill(body, h("form.reply", { onsubmit }, field, h("button.primary", t.send)));
  }

  ({ approval: approve, in_doubt: settle, input: reply })[kind]();
  const head = h("header", h("h3", icon("waiting"), t.kind[kind]), h("span.muted", about));
  return fill(card, head, h("p.text", text), body, problem, buttons);
}
