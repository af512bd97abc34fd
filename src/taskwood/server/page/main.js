// Shows the view that the address names.

import { fill, h, redraw } from "./parts/dom.js";
import { historyView } from "./views/history.js";
import { inboxView } from "./views/inbox.js";
import { language, t } from "./words/labels.js";
import { onOverview, overview, refreshOverview } from "./data/overview.js";
import { requestView } from "./views/request.js";
import { runView } from "./run/view.js";
import { sidebar } from "./views/sidebar.js";

const main = h("main", { tabindex: -1 });
const connection = h("p.connection", { role: "status" });
const skip = h("button.skip", { onclick: () => main.focus() }, t.skip);
let visit;

function viewFor(address, signal) {
  const [, place, id] = address.split("/");
  if (place === "runs" && id) return runView(decodeURIComponent(id), signal);
  if (place === "inbox") return inboxView(signal);
  if (place === "history") return historyView(signal);
  return requestView();
}

function show() {
  visit?.abort();
  visit = new AbortController();
  fill(main, viewFor(location.hash, visit.signal));
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

document.documentElement.lang = language;
fill(document.body, skip, sidebar(), main, connection);
onOverview(() => {
  const waiting = overview.questions?.length;
  document.title = waiting ? `(${waiting}) Taskwood` : "Taskwood";
  const { problem } = overview;
  redraw(connection, problem, () => problem && `${problem} ${t.reconnecting}`);
});
addEventListener("hashchange", show);
refreshOverview();
show();
