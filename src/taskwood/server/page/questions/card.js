// One open question.

import { actingButton } from "../parts/acting.js";
import { argumentList, callName, diffView } from "../parts/calls.js";
import { fill, h } from "../parts/dom.js";
import { attempts, replyForm } from "../parts/forms.js";
import { icon } from "../parts/icons.js";
import { t } from "../words/labels.js";
import { reworded } from "../words/rewording.js";
import { editOf, wordsOf } from "./answering.js";
import { argumentEditor } from "./argument-editor.js";

/** The frame of a card, with a foot that stays on the screen beside a long text. */
export function cardFrame(title, about) {
  const card = h("article.question.card.stack", { tabindex: -1, "aria-label": title });
  const [body, controls] = [h("div.stack"), h("div.buttons")];
  const { attempt, problem } = attempts(card);
  const head = h("header", h("h3", icon("waiting"), title), h("span.muted", about));
  fill(card, head, body, h("footer.stack", problem, controls));
  return { card, body, controls, attempt, problem };
}

export function alwaysBox(tool) {
  const box = h("input", { type: "checkbox" });
  return { box, label: h("label.check", box, t.always(tool)) };
}

export function questionCard(question, about, send) {
  const { kind, text, tool, args, origins, diff, insists } = question;
  const { card, body, controls, attempt, problem } = cardFrame(t.kind[kind], about);
  const words = h("p.text", kind === "input" ? text : reworded(text));
  const always = alwaysBox(tool);
  const answering = (selector, label, answer) =>
    actingButton(selector, label, () => attempt(() => send(answer())));
  const back = (label, draft) => {
    const onclick = () => {
      draft.drop();
      approve();
    };
    return h("button", { onclick }, label);
  };

  function showCall(shown = [argumentList(args, origins), diff && diffView(diff)]) {
    fill(problem);
    fill(body, words, h("div.call-box", h("div", callName(question)), shown));
  }

  function approve() {
    showCall();
    fill(
      controls,
      answering("button.primary", t.approve, () => ({ text: "yes", always: always.box.checked })),
      h("button", { onclick: () => typeIn(edit) }, t.edit),
      answering("button.danger", t.refuse, () => ({ text: "no" })),
      h("button", { onclick: () => typeIn(explain) }, t.refuseWithReason),
      !insists && always.label,
    );
  }

  function typeIn(mode) {
    mode();
    card.querySelector("textarea").focus();
  }

  function edit() {
    const editor = argumentEditor(args, editOf(question), attempt);
    showCall(editor.element);
    fill(
      controls,
      answering("button.primary", t.approveEdited, () => ({ text: "yes", args: editor.read() })),
      back(t.discardEdit, editOf(question)),
    );
  }

  function explain() {
    const draft = wordsOf(question);
    const refuse = (reason) => send({ text: "no", reason });
    showCall();
    fill(
      controls,
      replyForm({ label: t.reason, action: t.refuse, draft, send: refuse }),
      back(t.back, draft),
    );
  }

  function settle() {
    showCall();
    fill(
      controls,
      answering("button", t.done, () => ({ text: "done" })),
      answering("button", t.again, () => ({ text: "retry" })),
      answering("button.danger", t.giveUp, () => ({ text: "cancel" })),
    );
  }

  function reply() {
    const draft = wordsOf(question);
    fill(body, words);
    fill(controls, replyForm({ label: t.yourAnswer, draft, send: (text) => send({ text }) }));
  }

  if (kind === "input") reply();
  else if (kind === "in_doubt") settle();
  else if (editOf(question).read()) edit();
  else if (wordsOf(question).read()) explain();
  else approve();
  return card;
}
