// One run: where it stands, what it asks, what it did, and what may be done with it.

import { post, runPath } from "../data/api.js";
import { draftOf } from "../data/drafts.js";
import { followRun } from "../data/live-run.js";
import { onOverview, overview, refreshOverview, refreshTools } from "../data/overview.js";
import { actingButton, confirmed } from "../parts/acting.js";
import { composer } from "../parts/composer.js";
import { costSection } from "../parts/cost.js";
import { fill, h, redraw } from "../parts/dom.js";
import { attempts, replyForm } from "../parts/forms.js";
import { longText, statusMark, statusPill } from "../parts/pieces.js";
import { questionList } from "../questions/list.js";
import { moment } from "../words/format.js";
import { t } from "../words/labels.js";
import { accountCard, groupedActions, yourWords } from "./account.js";
import { conversationAround } from "./conversation.js";
import { outcomeCard, undoCard } from "./outcome.js";
import { taskTree } from "./task-tree.js";

const ENDINGS = ["completed", "failed", "cancelled"];
const GOING = ["planning", "queued", "in_progress", "waiting"];
const PILLS = { planning: "in_progress", unplanned: "stopped" };
const FILE_TOOLS = /^(taskwood__)?(write|edit|move|delete)_file$/;
const TICK_MS = 500;

export function runView(id, signal) {
  const [heading, status] = [h("div.heading"), h("div", { role: "status" })];
  const [buttons, cost] = [h("div.buttons"), h("section.stack")];
  const [notice, undone, account, report, said, next] = Array.from({ length: 6 }, () => h("div"));
  const bar = h("header.run-bar.spread");
  const { attempt, problem } = attempts(bar);
  const tree = taskTree();
  const { earlier, later } = conversationAround(id);
  const questions = questionList({
    about: ({ taskId }, { isBatch } = {}) => !isBatch && run.tasks.get(taskId)?.title,
    onAnswered: lookAgain,
  });
  let run, knownStatus, frame;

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
  let tools;
  onOverview(() => run && tools !== overview.tools && drawSoon(), signal);

  function lookAgain() {
    reconnect();
    refreshOverview();
  }

  const act = (action, body) => post(`${runPath(id)}/${action}`, body).finally(lookAgain);

  async function retry() {
    const { status } = await act("retry");
    refreshTools();
    if (ENDINGS.includes(status)) throw new Error(t.nothingToRetry);
  }

  async function undo() {
    if (!(await confirmed(t.undoHint, t.undo))) return;
    fill(undone, undoCard(await act("undo"))).scrollIntoView({ block: "nearest" });
  }

  function drawSoon() {
    frame ??= requestAnimationFrame(() => {
      frame = null;
      if (!signal.aborted) draw();
    });
  }

  function draw() {
    const stage = stageOf(run);
    const hasEnded = ENDINGS.includes(stage);
    const shown = run.questions.length ? "waiting" : (PILLS[stage] ?? stage);
    const actions = groupedActions(run, stage);
    const mayUndo = hasEnded && run.actions.some(isUndoable);
    const seen = ["review", "unplanned"].includes(stage) ? run.tasks.size : null;
    tools = overview.tools;
    redraw(heading, run.title, () => [
      h("h1", run.title),
      run.request !== run.title && longText(run.request, "p.text.muted"),
      h("p.small.muted", `${moment(run.createdAt)} · ${id}`),
    ]);
    redraw(status, shown, () => statusPill(shown));
    // Cancel is the same button while the run goes, waits and goes again.
    const offer = GOING.includes(stage) ? "going" : stage;
    redraw(buttons, [offer, seen, mayUndo], () => buttonsFor(offer, seen, mayUndo));
    redraw(notice, [stage, run.finalAnswer], () => noticeFor(stage));
    // Of a run that did not complete, what was and was not done comes before the reasons.
    redraw(report, [stage, run.finalAnswer], () => hasEnded && !run.success && outcomeCard(run));
    questions.show(run.questions.map((question) => ({ ...question, runId: id })));
    redraw(account, [hasEnded, ...actions], () =>
      accountCard(actions, { hasEnded, usedTools: run.toolCalls.size > 0 }),
    );
    redraw(said, [run.answers, run.notes], () => yourWords(run));
    redraw(next, [hasEnded, stage === "review"], () => (hasEnded ? followUp() : steering(stage)));
    redraw(cost, run.metrics, () => costSection(run.metrics));
    tree.show(run, tools);
  }

  /** `seen` is how many tasks are drawn, where the plan is not to run unseen. */
  function buttonsFor(offer, seen, mayUndo) {
    const button = (selector, label, work) => actingButton(selector, label, () => attempt(work));
    if (ENDINGS.includes(offer)) {
      const wasRejected = offer === "cancelled" && run.awaitsReview;
      return [
        mayUndo && button("button", t.undo, undo),
        offer !== "completed" && button("button", wasRejected ? t.reviewAgain : t.retry, retry),
      ];
    }
    const label = { review: t.runPlan, unplanned: t.makePlan, stopped: t.goOn }[offer];
    const execute = () => act(seen === null ? "execute" : `execute?tasksSeen=${seen}`);
    return [
      label && button("button.primary", label, execute),
      button("button.danger", t.cancel, () => act("cancel")),
    ];
  }

  function noticeFor(stage) {
    if (stage === "completed") return outcomeCard(run);
    if (stage === "planning") return h("div.empty.card", statusMark("in_progress"), t.planning);
    // A run is also queued for a moment after each answer, and a notice would shake the page.
    if (!t.stage[stage] || (stage === "queued" && run.answers.length)) return null;
    const { title, hint } = t.stage[stage];
    return h("section.notice.card", h("h2", title), h("p.muted", hint));
  }

  const followUp = () => composer({ label: t.followUp, placeholder: t.followUp, follows: id });

  // A message would set going a plan that is not marked for review, as an older store's is not.
  const steering = (stage) =>
    (stage !== "review" || run.awaitsReview) &&
    replyForm({
      label: stage === "review" ? t.correct : t.steer,
      draft: draftOf("message", id),
      send: (text) => act("messages", { text }),
    });

  fill(bar, h("div.buttons", status, tree.jump), buttons, problem);
  const story = [undone, notice, questions.element, account, report, said, later, next];
  return h("div.view", earlier, heading, bar, story, tree.element, cost);
}

function stageOf({ status, queued, awaitsReview, tasks, notes }) {
  const lacksPlan = !tasks.size || (awaitsReview && notes.some((note) => !note.read));
  if (status === "in_progress" && lacksPlan) return "planning";
  if (status !== "pending") return status;
  if (queued) return "queued";
  if (lacksPlan) return "unplanned";
  return [...tasks.values()].some((task) => task.startedAt) ? "stopped" : "review";
}

const isUndoable = ({ tool, server, state }) =>
  !server && FILE_TOOLS.test(tool) && (state === "done" || state === "inDoubt");
