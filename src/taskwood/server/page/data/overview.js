// What every view may want to know: the newest runs, the open questions and the tools.

import { get } from "./api.js";

const POLL_MS = 2_000;
const RECENT_RUNS = 12;
const changes = new EventTarget();
let timer, tools;
let newestLook = 0;

export const overview = { runs: null, questions: null, problem: null };

export function onOverview(listener, signal) {
  changes.addEventListener("change", listener, { signal });
  if (overview.runs) listener();
}

export async function refreshOverview() {
  clearTimeout(timer);
  const look = ++newestLook;
  const found = await Promise.all([get(`runs?limit=${RECENT_RUNS}`), get("questions")]).then(
    ([{ runs }, { questions }]) => ({ runs, questions, problem: null }),
    (error) => ({ problem: error.message }),
  );
  if (look !== newestLook) return;
  timer = setTimeout(refreshOverview, POLL_MS);
  Object.assign(overview, found);
  changes.dispatchEvent(new Event("change"));
}

/** By name. A view can do without them, so a failure gives none. */
export async function knownTools() {
  tools ??= await get("tools").then(
    (reply) => new Map(reply.tools.map((tool) => [tool.name, tool])),
    () => null,
  );
  return tools ?? new Map();
}
