import { h } from "./dom.js";
import { icon } from "./icons.js";
import { t } from "./labels.js";
import { onOverview, overview, refreshOverview } from "./overview.js";
import { runLink } from "./parts.js";
import { questionList } from "./questions.js";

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
