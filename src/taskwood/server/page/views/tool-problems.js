// A notice, above every view, of the tool servers that did not start.

import { onOverview, overview, retryToolServers } from "../data/overview.js";
import { fill, h, redraw } from "../parts/dom.js";
import { attempts } from "../parts/forms.js";
import { t } from "../words/labels.js";
import { reworded } from "../words/rewording.js";

export function toolProblems() {
  const list = h("div.stack");
  const card = h("section.trouble.card.stack", { role: "status", "data-status": "failed" });
  const { attempt, problem } = attempts(card);
  const view = h("div.view.above", { hidden: true }, card);

  async function retry() {
    await retryToolServers();
    if (overview.toolProblems.length) throw new Error(t.stillDown);
  }

  const said = ({ name, error }) =>
    h("div", h("h2", t.didNotStart(name)), h("p.text.muted", reworded(error)));
  onOverview(() => {
    redraw(list, overview.toolProblems, () => overview.toolProblems.map(said));
    view.hidden = overview.toolProblems.length === 0;
  });
  const button = h("button", { onclick: () => attempt(retry) }, t.startAgain);
  fill(card, list, problem, h("div.buttons", button));
  return view;
}
