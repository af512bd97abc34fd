import { h } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { t } from "../words/labels.js";
import { onOverview, overview, refreshOverview } from "../data/overview.js";
import { runLink } from "../parts/pieces.js";
import { questionList } from "../questions/list.js";

export function inboxView(signal) {
  const list = questionList({
    about: ({ runId, runTitle }) => h("a", { href: runLink(runId) }, runTitle),
    onAnswered: refreshOverview,
  });
  const empty = h("div.empty.card", { hidden: true }, icon("inbox"), t.inboxEmpty);
  onOverview(() => {
    if (!overview.questions) return;
    list.show(overview.questions);
    empty.hidden = overview.questions.length > 0;
  }, signal);
  refreshOverview();
  return h("div.view", h("div", h("h1", t.inbox), h("p.muted", t.inboxHint)), list.element, empty);
}
