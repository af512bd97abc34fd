// Sends an answer. If someone else was first, says what they answered.

import { get, post, runPath } from "../data/api.js";
import { draftOf } from "../data/drafts.js";
import { tell } from "../parts/alerts.js";
import { briefly } from "../parts/calls.js";
import { runLink } from "../parts/pieces.js";
import { t } from "../words/labels.js";

const CLOSED = 409;
const CALLS_NAMED = 3;

export const keyOf = ({ runId, id }) => `${runId} ${id}`;

export const editOf = (question) => draftOf("edit", keyOf(question));

export const wordsOf = (question) => draftOf("words", keyOf(question));

export const hasDraft = (question) => Boolean(editOf(question).read() || wordsOf(question).read());

export function dropDrafts(question) {
  editOf(question).drop();
  wordsOf(question).drop();
}

/** The questions are of one run. False if one was closed by then, so that none was answered. */
export async function sendAnswer(questions, answer) {
  const id = questions.map((question) => question.id);
  try {
    await post(`${runPath(questions[0].runId)}/answers`, { id, ...answer });
    return true;
  } catch (error) {
    if (error.status !== CLOSED) throw error;
    await tellOfLoss(questions);
    return false;
  }
}

/** For questions that were closed under a person who was answering them. */
export async function tellOfLoss(questions) {
  const { runId } = questions[0];
  const run = await get(runPath(runId)).catch(() => null);
  const closed = questions.filter(({ id }) => run && !run.questions.some((open) => open.id === id));
  const lines = closed.slice(0, CALLS_NAMED).map(({ id, kind, text, tool, args }) => {
    const given = run.answers.find((answer) => answer.id === id);
    const about = tool ? `${tool} (${briefly(given?.editedArgs ?? args)})` : text;
    if (!given) return `${about}: ${t.withdrawn}`;
    return `${about}: ${t.answeredBefore(kind === "input" ? given.answer : t.said[given.answer])}`;
  });
  tell([t.answerLost, ...lines].join("\n"), { link: runLink(runId) });
}
