// All that waits for a person: questions, plans to review, and runs that were stopped.

import { get, runPath } from "../data/api.js";
import { onOverview, overview, refreshOverview } from "../data/overview.js";
import { arrange, h, remember } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { runLink, shownStatus, statusPill } from "../parts/pieces.js";
import { questionList } from "../questions/list.js";
import { actionList } from "../run/account.js";
import { moment } from "../words/format.js";
import { t } from "../words/labels.js";

export function inboxView(signal) {
  const list = questionList({
    about: ({ runId, runTitle }) => h("a", { href: runLink(runId) }, runTitle),
    onAnswered: refreshOverview,
  });
  const [idle, cards] = [h("div.stack"), new Map()];
  const empty = h("div.empty.card", { hidden: true }, icon("inbox"), t.inboxEmpty);
  const questionsOf = ({ runId, title, questions }) =>
    questions.map((question) => ({ ...question, runId, runTitle: title }));
  const cardFor = (run) =>
    remember(cards, `${run.runId} ${run.metrics.durationSeconds}`, () => idleCard(run));

  onOverview(() => {
    list.show(overview.inbox.flatMap(questionsOf));
    arrange(idle, overview.inbox.filter((run) => !run.questions.length).map(cardFor));
    empty.hidden = !overview.runs || overview.inbox.length > 0;
  }, signal);
  refreshOverview();
  const heading = h("div", h("h1", t.inbox), h("p.muted", t.inboxHint));
  return h("div.view", heading, list.element, idle, empty);
}

/** It has a link and no button: a run goes on only from where its plan is seen. */
function idleCard(run) {
  const status = shownStatus(run);
  const link = h("a", { href: runLink(run.runId) }, run.title);
  const head = h("div", h("h3", link), h("p.small.muted", moment(run.createdAt)));
  const card = h("article.idle.card.stack", h("header.spread", head, statusPill(status)));

  function showDoubts({ actions }) {
    const doubts = actions.filter(({ state }) => state === "inDoubt");
    if (doubts.length) card.append(actionList("inDoubt", doubts));
  }

  if (status === "stopped") get(runPath(run.runId)).then(showDoubts, () => {});
  return card;
}
