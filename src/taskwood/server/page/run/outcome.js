// How a run ended: its answer, or what went wrong, and what an undo did.

import { pretty } from "../data/json.js";
import { tell } from "../parts/alerts.js";
import { h } from "../parts/dom.js";
import { markdown } from "../parts/markdown.js";
import { longText, paged } from "../parts/pieces.js";
import { t } from "../words/labels.js";
import { reworded } from "../words/rewording.js";

export function outcomeCard({ runId, status, finalAnswer, error, output }) {
  const text = finalAnswer || error || "";
  const isAnswer = status === "completed";
  const head = h(
    "header.spread",
    h("h2", isAnswer ? t.answer : t.outcome),
    h(
      "div.buttons",
      h("button", { onclick: () => copy(text, card) }, t.copy),
      h("button", { onclick: () => download(text, `${runId}.md`) }, t.download),
    ),
  );
  // A report of failure quotes arguments, which Markdown would distort.
  const report = () => longText(reworded(text));
  const answer = () =>
    output === null ? markdown(text) : longText(pretty(output), "div.text.code");
  const card = h("section.notice.card.stack", { "data-status": status });
  card.append(head, isAnswer ? answer() : report());
  return card;
}

export const undoCard = ({ undone, kept }) =>
  h(
    "section.notice.card.stack",
    { role: "status" },
    h("h2", undone.length ? t.undone : t.nothingUndone),
    paged(undone, (path) => path),
    kept.length > 0 && h("h2", t.kept),
    paged(kept, ({ what, why }) => [what, h("p.muted", reworded(why))]),
  );

async function copy(text, card) {
  try {
    await navigator.clipboard.writeText(text);
    tell(t.copied, { briefly: true });
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(card.lastElementChild);
    tell(t.copyByHand, { briefly: true });
  }
}

function download(text, name) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/markdown" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
