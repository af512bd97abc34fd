// The workspace's runs. The filter is in the address and the place in the browser's history, so
// that Back returns to both.

import { get } from "../data/api.js";
import { onOverview, overview } from "../data/overview.js";
import { costSection } from "../parts/cost.js";
import { arrange, fill, h, redraw, remember } from "../parts/dom.js";
import { runLink, shownStatus, statusPill, table } from "../parts/pieces.js";
import { count, duration, moment } from "../words/format.js";
import { t } from "../words/labels.js";

const STATUSES = ["waiting", "in_progress", "pending", "completed", "failed", "cancelled"];
const PAGE = 50;
const TYPING_MS = 250;

export function historyView(query, signal) {
  const [rows, cost] = [new Map(), h("section.stack")];
  const runs = table([t.run, t.state, t.started, t.time, t.tokens], []);
  const list = h("div.card.runs", { hidden: true, onclick: notePlace }, runs);
  const empty = h("div.empty.card", { hidden: true });
  const problem = h("p.problem", { role: "alert" });
  const more = h("button", { hidden: true, onclick: () => load(pages + 1) }, t.showMore);
  let returning = history.state; // the place to go back to, once the list is there
  let [pages, newestLoad, isLoading] = [returning?.pages ?? 1, 0, false];
  let typing, seen;

  const filter = filterForm(query, () => {
    const entries = [...new FormData(filter)].filter(([, value]) => value);
    query = new URLSearchParams(entries);
    history.replaceState(null, "", `#/history${entries.length ? `?${query}` : ""}`);
    clearTimeout(typing);
    typing = setTimeout(() => load(1), TYPING_MS);
  });

  function notePlace() {
    if (location.hash.startsWith("#/history") && !returning) {
      history.replaceState({ pages, scrollY, link: document.activeElement.hash }, "");
    }
  }

  async function load(wanted) {
    [pages, isLoading] = [wanted, true];
    const thisLoad = ++newestLoad;
    const page = (_, index) => get(`runs?limit=${PAGE}&offset=${index * PAGE}&${asked(query)}`);
    const found = await Promise.all(Array.from({ length: pages }, page)).catch((error) => error);
    if (thisLoad !== newestLoad || signal.aborted) return;
    isLoading = false;
    redraw(problem, found.message ?? null, () => found.message);
    if (Array.isArray(found)) draw(found);
  }

  function draw(found) {
    const shown = new Set(found.flatMap((page) => page.runs).map(rowFor));
    arrange(runs.tBodies[0], [...shown]);
    [list.hidden, empty.hidden] = [shown.size === 0, shown.size > 0];
    fill(empty, query.size ? t.noMatch : t.noRuns);
    more.hidden = found.at(-1).nextOffset === null;
    if (!returning) return;
    const links = [...list.querySelectorAll("a")];
    links.find(({ hash }) => hash === returning.link)?.focus({ preventScroll: true });
    scrollTo(0, returning.scrollY);
    returning = null;
  }

  function rowFor(run) {
    const { runId, title, createdAt, metrics } = run;
    const row = remember(rows, runId, () => h("tr", Array.from({ length: 5 }, () => h("td"))));
    const [name, state, ...figures] = row.cells;
    redraw(name, title, () => h("a", { href: runLink(runId) }, title));
    redraw(state, shownStatus(run), () => statusPill(shownStatus(run)));
    const tokens = count(metrics.inputTokens + metrics.outputTokens);
    for (const text of [moment(createdAt), duration(metrics.durationSeconds), tokens]) {
      redraw(figures.shift(), text, () => text);
    }
    return row;
  }

  // The totals read every run, so they wait for a sign that something has changed.
  async function loadTotals() {
    const statuses = JSON.stringify(overview.runs?.map((run) => [run.runId, run.status]));
    if (statuses === seen) return;
    const metrics = await get("metrics").catch(() => null);
    if (!metrics) return;
    seen = statuses;
    const totals = costSection(metrics, [t.runs, count(metrics.runs)]);
    fill(cost, totals, totals && h("p.small.muted", t.totalsHint));
  }

  onOverview(() => {
    if (isLoading || (document.hidden && newestLoad)) return;
    load(pages);
    loadTotals();
  }, signal);
  addEventListener("scrollend", notePlace, { signal });
  return h("div.view", h("h1", t.history), filter, problem, list, empty, more, cost);
}

function filterForm(query, oninput) {
  const statuses = STATUSES.map((value) => h("option", { value }, t.status[value]));
  const fields = [
    [t.search, h("input", { name: "search", type: "search" })],
    [t.state, h("select", { name: "status" }, h("option", { value: "" }, t.anyStatus), statuses)],
    [t.from, h("input", { name: "from", type: "date", max: "9998-12-31" })],
    [t.to, h("input", { name: "to", type: "date", max: "9998-12-31" })],
  ];
  for (const [, field] of fields) field.value = query.get(field.name) ?? "";
  return h(
    "form.fields",
    { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
    fields.map(([label, field]) => h("label.field", label, field)),
  );
}

/** The filter as the API takes it. Both days count, and they are the browser's own. */
function asked(query) {
  const { search, status, from, to } = Object.fromEntries(query);
  const at = (day, time) => day && new Date(`${day}T${time}`).toJSON();
  const wanted = { search, status, since: at(from, "00:00"), before: at(to, "24:00") };
  return new URLSearchParams(Object.entries(wanted).filter(([, value]) => value));
}
