// Jobs that run by the clock: the list, and a form to add one.

import { get, post, remove } from "../data/api.js";
import { draftOf } from "../data/drafts.js";
import { onOverview } from "../data/overview.js";
import { confirmed } from "../parts/acting.js";
import { arrange, fill, h, redraw, remember } from "../parts/dom.js";
import { attempts } from "../parts/forms.js";
import { longText, runLink, statusPill } from "../parts/pieces.js";
import { moment } from "../words/format.js";
import { t } from "../words/labels.js";
import { reworded } from "../words/rewording.js";

// The day, month and weekday of a cron expression.
const DAYS = { daily: "* * *", weekdays: "* * MON-FRI", monday: "* * MON", monthly: "1 * *" };

export function schedulesView(signal) {
  const [list, cards] = [h("div.stack"), new Map()];
  const empty = h("div.empty.card", { hidden: true }, t.noSchedules);
  const { attempt, problem } = attempts(list);

  async function load() {
    const { schedules } = await get("schedules").catch(() => ({})); // the frame tells of an outage
    if (!schedules) return;
    arrange(list, schedules.map(cardFor));
    empty.hidden = schedules.length > 0;
  }

  function cardFor(schedule) {
    const card = remember(cards, schedule.name, () => h("article.idle.card.stack"));
    redraw(card, schedule, () => described(schedule, () => attempt(() => drop(schedule))));
    return card;
  }

  async function drop({ name }) {
    if (!(await confirmed(t.removeHint(name), t.remove))) return;
    await remove(`schedules/${encodeURIComponent(name)}`);
    await load();
  }

  onOverview(load, signal);
  const heading = h("div", h("h1", t.schedules), h("p.muted", t.schedulesHint));
  return h("div.view", heading, problem, list, empty, newSchedule(load));
}

function described({ name, cron, tz, next, job, lastRun, lastStatus, error }, onRemove) {
  const when = h("p.muted", `${inWords(cron)} (${tz})`, next && ` · ${t.next}: ${moment(next)}`);
  const what = job.request ?? job.skill ?? job.plan?.title ?? job.plan;
  const last = lastRun && h("a", { href: runLink(lastRun) }, t.lastRun);
  return [
    h("header.spread", h("div", h("h3", name), when), h("button", { onclick: onRemove }, t.remove)),
    typeof what === "string" && longText(what),
    job.yes && h("p.muted", t.asksNothing),
    last && h("div.buttons", last, statusPill(lastStatus)),
    error && h("p.problem.text", reworded(error)),
  ];
}

function inWords(cron) {
  const [, minute, hour, days] = /^(\d+) (\d+) (.+)$/.exec(cron) ?? [];
  const repeat = Object.keys(DAYS).find((key) => DAYS[key] === days);
  return repeat ? `${t.repeat[repeat]}, ${hour}:${minute.padStart(2, "0")}` : cron;
}

function newSchedule(onAdded) {
  const draft = draftOf("schedule");
  const options = Object.entries(t.repeat).map(([value, label]) => h("option", { value }, label));
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const field = (label, control) => h("label.field", label, control);
  const time = field(t.timeOfDay, h("input", { name: "time", type: "time", value: "09:00" }));
  const cron = field("cron", h("input.code", { name: "cron", value: "0 9 * * MON" }));
  const form = h("form.idle.card.stack", { onsubmit, oninput, novalidate: true });
  const { attempt, problem } = attempts(form);
  const values = () => Object.fromEntries(new FormData(form));

  function oninput() {
    draft.save(values());
    time.hidden = values().repeat === "cron";
    cron.hidden = !time.hidden;
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(async () => {
      const { name, request, repeat, time, cron, tz } = values();
      if (!(name.trim() && request.trim() && (time || !DAYS[repeat]))) throw new Error(t.fillIn);
      const [hour, minute] = time.split(":").map(Number);
      const when = DAYS[repeat] ? `${minute} ${hour} ${DAYS[repeat]}` : cron;
      await post("schedules", { name: name.trim().replace(/\s+/g, "-"), request, cron: when, tz });
      form.reset();
      oninput();
      await onAdded();
    });
  }

  fill(
    form,
    h("h2", t.newSchedule),
    field(t.request, h("textarea", { name: "request" })),
    h(
      "div.fields",
      field(t.name, h("input", { name: "name" })),
      field(t.when, h("select", { name: "repeat" }, options)),
      time,
      cron,
      field(t.zone, h("input", { name: "tz", value: zone })),
    ),
    problem,
    h("div.buttons", h("button.primary", t.add)),
  );
  for (const [name, value] of Object.entries(draft.read() ?? {})) form.elements[name].value = value;
  oninput();
  return form;
}
