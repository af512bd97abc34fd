// Places tasks and calls on one scale of time, so that what ran in parallel lines up.

import { h } from "../parts/dom.js";
import { t } from "../words/labels.js";

const WAIT_SHARE = 0.2;
const MOST_BARS = 300; // of one task's calls: a program may make thousands

/** Gives a function that draws one task's bars, or null if nothing has started. */
export function timeline(run) {
  const entries = [...run.tasks.values(), ...run.toolCalls.values()];
  const moments = entries
    .filter((entry) => entry.startedAt)
    .flatMap(({ startedAt, completedAt, endedAt }) => [startedAt, completedAt ?? endedAt])
    .filter(Boolean);
  if (!moments.length) return null;
  const times = [...new Set(moments.map(Date.parse))].sort((a, b) => a - b);

  // A gap longer than all the run's working time was a wait, and a week of it would hide the rest.
  const working = run.metrics.durationSeconds * 1000;
  const [places, cuts] = [new Map(), []];
  let length = 0;
  for (const [index, time] of times.entries()) {
    const gap = index ? time - times[index - 1] : 0;
    const isWait = gap > working + 1000;
    if (isWait) cuts.push(length + (working * WAIT_SHARE) / 2);
    length += isWait ? working * WAIT_SHARE : gap;
    places.set(time, length);
  }
  if (run.status === "in_progress") length += Math.max(Date.now() - times.at(-1), 0);
  if (run.status === "waiting") length *= 1 + WAIT_SHARE;

  const percent = (place) => `${(100 * place) / (length || 1)}%`;

  function bar(element, from, to) {
    const start = places.get(Date.parse(from));
    const end = places.get(Date.parse(to)) ?? length;
    Object.assign(element.style, { left: percent(start), width: percent(end - start) });
    return element;
  }

  function cut(place) {
    const element = h("span.cut", { title: t.waitCut });
    element.style.left = percent(place);
    return element;
  }

  return ({ startedAt, completedAt }, calls) => [
    startedAt && bar(h("span.bar"), startedAt, completedAt),
    calls.slice(-MOST_BARS).map((call) => {
      const element = h("span.bar.call", { title: call.toolName });
      return bar(element, call.startedAt, call.endedAt ?? completedAt);
    }),
    cuts.map(cut),
  ];
}
