import { arrange, fill, h, redraw } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { t } from "../words/labels.js";
import { onOverview, overview } from "../data/overview.js";
import { runLink, statusMark } from "../parts/pieces.js";

export function sidebar() {
  const badge = h("span.badge");
  const recent = h("div.recent-runs");
  const place = (href, name, label, ...more) =>
    h("a", { href }, icon(name), h("span.label", label), more);
  const bar = h(
    "header.sidebar",
    h("div.brand", h("img", { src: "page/icon.svg", alt: "" }), "Taskwood"),
    h(
      "nav.places",
      place("#/", "plus", t.newRun),
      place("#/inbox", "inbox", t.inbox, badge),
      place("#/history", "clock", t.history),
    ),
    h("nav.recent", { "aria-label": t.recent }, h("h2.caption", t.recent), recent),
  );

  function linkTo({ runId, status, title, questions }) {
    const href = runLink(runId);
    const link = [...recent.children].find((a) => a.hash === href) ?? h("a", { href });
    const shown = questions.length ? "waiting" : status;
    redraw(link, [shown, title], () => [statusMark(shown), h("span.label", { title }, title)]);
    return link;
  }

  function markCurrent() {
    for (const link of bar.querySelectorAll("a")) {
      link.ariaCurrent = link.hash === (location.hash || "#/") ? "page" : null;
    }
  }

  onOverview(() => {
    fill(badge, overview.questions?.length || null);
    arrange(recent, (overview.runs ?? []).map(linkTo));
    markCurrent();
  });
  addEventListener("hashchange", markCurrent);
  markCurrent();
  return bar;
}
