import { arrange, h, redraw } from "../parts/dom.js";
import { icon } from "../parts/icons.js";
import { nameOf, otherLanguage, switchLanguage, t } from "../words/labels.js";
import { onOverview, overview, waitingCount } from "../data/overview.js";
import { runLink, shownStatus, statusMark } from "../parts/pieces.js";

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
      place("#/schedules", "calendar", t.schedules),
      h(
        "button",
        { lang: otherLanguage, onclick: switchLanguage },
        icon("globe"),
        h("span.label", nameOf(otherLanguage)),
      ),
    ),
    h("nav.recent", { "aria-label": t.recent }, h("h2.caption", t.recent), recent),
  );

  function linkTo(run) {
    const { runId, title } = run;
    const href = runLink(runId);
    const link = [...recent.children].find((a) => a.hash === href) ?? h("a", { href });
    const shown = shownStatus(run);
    redraw(link, [shown, title], () => [statusMark(shown), h("span.label", { title }, title)]);
    return link;
  }

  function markCurrent() {
    for (const link of bar.querySelectorAll("a")) {
      link.ariaCurrent = link.hash === (location.hash.split("?")[0] || "#/") ? "page" : null;
    }
  }

  onOverview(() => {
    redraw(badge, waitingCount(), () => waitingCount() || null);
    arrange(recent, (overview.runs ?? []).map(linkTo));
    markCurrent();
  });
  addEventListener("hashchange", markCurrent);
  markCurrent();
  return bar;
}
