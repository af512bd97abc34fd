import { post, runPath } from "../data/api.js";
import { costFigures, costTables } from "../parts/cost.js";
import { fill, h, redraw } from "../parts/dom.js";
import { count, moment } from "../words/format.js";
import { t } from "../words/labels.js";
import { followRun } from "../data/live-run.js";
import { knownTools, refreshOverview } from "../data/overview.js";
import { attempts, figures, longText, statusMark, statusPill } from "../parts/pieces.js";
import { questionList } from "../questions/list.js";
import { taskTree } from "./task-tree.js";

const ENDINGS = ["completed", "failed", "cancelled"];
const TICK_MS = 500;

export function runView(id, signal) {
  const [heading, status] = [h("div.heading"), h("div", { role: "status" })];
  const [buttons, totals, notice] = [h("div.buttons"), h("div"), h("div")];
  const cost = h("section.stack");
  const header = h("header.spread", heading, h("div.buttons", status, buttons));
  const view = h("div.view");
  const { attempt, problem } = attempts(view);
  const tree = taskTree();
  const questions = questionList({
    about: ({ taskId }) => run.tasks.get(taskId)?.title,
    onAnswered: lookAgain,
  });
  let run, knownStatus, frame;
  let tools = new Map();

  const reconnect = followRun(id, {
    signal,
    onRefusal: (message) => fill(problem, message),
    onChange(record) {
      if (knownStatus && knownStatus !== record.status) refreshOverview();
      [run, knownStatus] = [record, record.status];
      drawSoon();
    },
  });
  const ticking = setInterval(() => run?.status === "in_progress" && drawSoon(), TICK_MS);
  signal.addEventListener("abort", () => clearInterval(ticking));
  knownTools().then((found) => {
    tools = found;
    if (run) drawSoon();
  });

  function lookAgain() {
    reconnect();
    refreshOverview();
  }

  function button(selector, label, action) {
    const act = async () => {
      const reply = await post(`${runPath(id)}/${action}`);
      lookAgain();
      if (action === "retry" && ENDINGS.includes(reply.status)) throw new Error(t.nothingToRetry);
    };
    return h(selector, { onclick: () => attempt(act) }, label);
  }

  function drawSoon() {
    frame ??= requestAnimationFrame(() => {
      frame = null;
      draw();
    });
  }

  function draw() {
    const tasks = [...run.tasks.values()];
    const stage = stageOf(run, tasks);
    const done = tasks.filter((task) => task.status === "completed").length;
    redraw(heading, run.title, () => [
      h("h1", run.title),
      run.request !== run.title && longText(run.request, "p.text.muted"),
      h("p.small.muted", `${moment(run.createdAt)} · ${id}`),
    ]);
    redraw(status, run.status, () => statusPill(run.status));
    redraw(buttons, stage, () => buttonsFor(stage));
    redraw(notice, [stage, run.finalAnswer, run.error], () => noticeFor(stage));
    redraw(totals, [done, tasks.length, run.metrics], () => {
      const progress = [t.tasks, `${count(done)} / ${count(tasks.length)}`];
      return figures([progress, ...costFigures(run.metrics)]);
    });
    redraw(cost, [run.metrics.byRole, run.metrics.byTool], () => costTables(run.metrics));
    questions.show(run.questions.map((question) => ({ ...question, runId: id })));
    tree.show(run, tools);
  }

  function buttonsFor(stage) {
    if (stage === "completed") return [];
    if (ENDINGS.includes(stage)) return button("button", t.retry, "retry");
    const isStopped = stage === "stopped" || stage === "unplanned";
    return [
      isStopped && button("button", t.goOn, "execute"),
      button("button.danger", t.cancel, "cancel"),
    ];
  }

  function noticeFor(stage) {
    if (stage === "planning") return h("div.empty.card", statusMark("in_progress"), t.planning);
    if (stage === "unplanned") return h("div.empty.card", t.notPlanned);
    if (stage === "review") {
      const words = h("div", h("h2", t.review), h("p.muted", t.reviewHint));
      return h("section.notice.card.spread", words, button("button.primary", t.runPlan, "execute"));
    }
    if (!ENDINGS.includes(stage)) return null;
    const { finalAnswer, error } = run;
    return h(
      "section.notice.card.stack",
      { "data-status": stage },
      h("h2", stage === "completed" ? t.answer : t.outcome),
      finalAnswer && longText(finalAnswer),
      error && !finalAnswer?.includes(error) && longText(error),
    );
  }

  return fill(view, header, problem, totals, notice, questions.element, tree.element, cost);
}

function stageOf({ status }, tasks) {
  if (ENDINGS.includes(status)) return status;
  if (!tasks.length) return status === "pending" ? "unplanned" : "planning";
  if (status !== "pending") return "going";
  return tasks.some((task) => task.startedAt || task.completedAt) ? "stopped" : "review";
}
