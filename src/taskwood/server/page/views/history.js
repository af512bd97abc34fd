import { get } from "../data/api.js";
import { costFigures, costTables } from "../parts/cost.js";
import { fill, h, redraw } from "../parts/dom.js";
import { count, duration, moment } from "../words/format.js";
import { t } from "../words/labels.js";
import { onOverview, overview } from "../data/overview.js";
import { figures, runLink, statusPill, table } from "../parts/pieces.js";

const STATUSES = ["waiting", "in_progress", "pending", "completed", "failed", "cancelled"];
const PAGE = 50;

export function historyView(signal) {
  const [totals, list, cost] = [h("div"), h("div.card.runs"), h("section.stack")];
  const problem = h("p.problem", { role: "alert" });
  const filter = h(
    "select",
    { "aria-label": t.state, onchange: () => load(1) },
    h("option", { value: "" }, t.anyStatus),
    STATUSES.map((value) => h("option", { value }, t.status[value])),
  );
  const more = h("button", { hidden: true, onclick: () => load(pages + 1) }, t.showMore);
  let [pages, newestLoad, seen] = [1, 0, null];

  async function load(wanted) {
    pages = wanted;
    const thisLoad = ++newestLoad;
    const status = filter.value && `&status=${filter.value}`;
    const page = (_, index) => get(`runs?limit=${PAGE}&offset=${index * PAGE}${status}`);
    try {
      const replies = [get("metrics"), ...Array.from({ length: pages }, page)];
      const [metrics, ...found] = await Promise.all(replies);
      if (thisLoad === newestLoad) draw(metrics, found);
    } catch (error) {
      fill(problem, error.message);
    }
  }

  function draw(metrics, found) {
    const runs = found.flatMap((page) => page.runs);
    fill(problem);
    fill(totals, figures([[t.runs, count(metrics.runs)], ...costFigures(metrics)]));
    fill(cost, costTables(metrics));
    redraw(list, runs, () => (runs.length ? runTable(runs) : h("div.empty", t.noRuns)));
    more.hidden = found.at(-1).nextOffset === null;
  }

  onOverview(() => {
    const statuses = JSON.stringify(overview.runs?.map((run) => [run.runId, run.status]));
    if (statuses !== seen) load(pages);
    seen = statuses;
  }, signal);
  const heading = h("div", h("h1", t.history), h("p.muted", t.totalsHint));
  return h("div.view", h("div.spread", heading, filter), problem, totals, list, more, cost);
}

const runTable = (runs) =>
  table(
    [t.run, t.state, t.started, t.time, t.tokens],
    runs.map(({ runId, title, status, createdAt, metrics }) => [
      h("a", { href: runLink(runId) }, title),
      statusPill(status),
      moment(createdAt),
      duration(metrics.durationSeconds),
      count(metrics.inputTokens + metrics.outputTokens),
    ]),
  );
