// The tasks as a tree, each with its bar on the timeline. A row opens to show the details.

import { arrange, fill, h, redraw, remember } from "../parts/dom.js";
import { between } from "../words/format.js";
import { t } from "../words/labels.js";
import { statusMark } from "../parts/pieces.js";
import { taskDetails } from "./task-details.js";
import { timeline } from "./timeline.js";

const ROWS_AT_A_TIME = 200;

export function taskTree() {
  const [list, rows] = [h("ul", { onkeydown: moveWithArrows }), new Map()];
  let [limit, shown] = [ROWS_AT_A_TIME, []];
  const showMore = () => {
    limit += ROWS_AT_A_TIME;
    show(...shown);
  };
  const more = h("button.link", { onclick: showMore }, t.showMore);
  const head = h("header.row", h("h2", t.tasks), h("span.lane-name.caption", t.timeline));
  const element = h("section.tree.card", { hidden: true }, head, list, more);

  function show(run, tools) {
    shown = [run, tools];
    const [bars, calls] = [timeline(run), grouped(run.toolCalls, "taskId")];
    const visible = inOrder(run.tasks).slice(0, limit);
    const items = visible.map(([task, depth]) => {
      const row = remember(rows, task.id, () => taskRow(depth));
      const needs = task.dependsOn.map((id) => run.tasks.get(id)?.title ?? id);
      row.show(task, calls.get(task.id) ?? [], needs, tools.get(task.tool)?.policy, bars);
      return row.element;
    });
    arrange(list, items);
    element.hidden = run.tasks.size === 0;
    element.classList.toggle("untimed", !bars);
    more.hidden = run.tasks.size <= limit;
  }

  return { element, show };
}

function taskRow(depth) {
  const [name, lane] = [h("span.name"), h("span.lane")];
  const [time, body] = [h("span.time"), h("div.task-body.stack")];
  let drawBody;
  const summary = h("summary.row", name, lane, time);
  const details = h("details", { ontoggle: () => drawBody() }, summary, body);
  details.style.setProperty("--depth", depth);

  function show(task, calls, needs, policy, bars) {
    const status = task.skipped ? "skipped" : task.status;
    const isAhead = status === "pending";
    summary.dataset.status = status;
    redraw(name, [status, task.title, needs, policy], () => [
      statusMark(status),
      h(
        "span.words",
        h("span.title", task.title),
        task.tool && toolChip(task.tool, isAhead && policy),
        isAhead && needs.length > 0 && h("span.needs", `${t.after}: ${needs.join(", ")}`),
      ),
    ]);
    const { startedAt, completedAt } = task;
    fill(time, startedAt && completedAt && between(startedAt, completedAt));
    fill(lane, bars?.(task, calls));
    drawBody = () => details.open && redraw(body, [task, calls], () => taskDetails(task, calls));
    drawBody();
  }

  return { element: h("li", details), show };
}

function toolChip(tool, policy) {
  const warning = policy && policy !== "allow" && h("span.policy", t.policy[policy]);
  return h("span.chip", { "data-policy": policy }, tool, warning);
}

/** Each task with its depth, a parent before its children. */
function inOrder(tasks) {
  const children = grouped(tasks, "parent");
  const under = (id, depth) =>
    (children.get(id) ?? []).flatMap((task) => [[task, depth], ...under(task.id, depth + 1)]);
  return under("root", 0);
}

function grouped(entries, key) {
  const groups = new Map();
  for (const entry of entries.values()) remember(groups, entry[key], () => []).push(entry);
  return groups;
}

function moveWithArrows(event) {
  const way = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!way || !event.target.matches("summary")) return;
  event.preventDefault();
  event.target.closest("li")[way]?.querySelector("summary").focus();
}
