// Every change that a run made or meant to make, and what the person said on the way.

import { argumentList, callLine } from "../parts/calls.js";
import { h } from "../parts/dom.js";
import { longText, paged } from "../parts/pieces.js";
import { count, moment } from "../words/format.js";
import { t } from "../words/labels.js";
import { reworded } from "../words/rewording.js";

const WEIGHTIEST_FIRST = ["inDoubt", "underWay", "failed", "refused", "done", "notMade", "planned"];

/** By how each is to be called now: a call with no result is no doubt while it is in flight. */
export function groupedActions(run, stage) {
  return Map.groupBy(run.actions, ({ state, taskId }) => {
    const task = run.tasks.get(taskId);
    if (state === "inDoubt" && task?.status === "in_progress") return "underWay";
    if (state !== "notMade" || task?.completedAt) return state;
    return stage === "review" ? "planned" : "ahead";
  });
}

export function accountCard(groups, { hasEnded, usedTools }) {
  const parts = WEIGHTIEST_FIRST.filter((state) => groups.has(state)).map((state) =>
    actionList(state, groups.get(state)),
  );
  const hasChanged = ["done", "failed", "inDoubt"].some((state) => groups.has(state));
  const note = hasEnded && !hasChanged && (usedTools || parts.length ? t.noChanges : t.noTools);
  if (!parts.length) return note && h("p.muted", note);
  return h("section.account.card.stack", h("h2", t.account), note && h("p", note), parts);
}

export const actionList = (state, actions) =>
  h(
    "div",
    { "data-action": state },
    h("h3", `${t.action[state]}: ${count(actions.length)}`),
    paged(actions, callLine),
  );

/** A plain yes or no is left out: the account has it, and so has its task. */
export function yourWords({ answers, notes }) {
  const telling = answers.filter(({ kind, editedArgs }) => editedArgs || kind !== "approval");
  const said = [...telling, ...notes].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const draw = (entry) => ("answer" in entry ? answerGiven(entry) : noteGiven(entry));
  return said.length > 0 && h("section.said.card.stack", h("h2", t.yourWords), paged(said, draw));
}

export function answerGiven({ kind, text, answer, editedArgs, at }) {
  const [asked, said] = kind === "input" ? [text, answer] : [reworded(text), t.said[answer]];
  return [
    h("p.text.muted", asked, at && h("span.small", ` · ${moment(at)}`)),
    editedArgs ? [h("p", t.approvedEdited), argumentList(editedArgs)] : longText(said ?? answer),
  ];
}

const noteGiven = ({ text, at, read }) => [
  h("p.muted", read ? t.noteRead : t.noteUnread, h("span.small", ` · ${moment(at)}`)),
  longText(text),
];
