import { post } from "../data/api.js";
import { fill, h } from "../parts/dom.js";
import { t } from "../words/labels.js";
import { knownTools, refreshOverview } from "../data/overview.js";
import { attempts, runLink, sendOnEnter } from "../parts/pieces.js";

const DRAFT = "taskwood-draft";
const SHOWN_TOOLS = 40;

export function requestView() {
  const request = h("textarea", {
    "aria-label": t.request,
    placeholder: t.example,
    required: true,
    autofocus: true,
    rows: 3,
    onkeydown: sendOnEnter,
    oninput: () => sessionStorage.setItem(DRAFT, request.value),
  });
  request.value = sessionStorage.getItem(DRAFT) ?? "";
  const review = h("input", { type: "checkbox", checked: true });
  const form = h(
    "form.composer.card",
    { onsubmit },
    request,
    h("div.spread", h("label.check", review, t.reviewFirst), h("button.primary", t.start)),
  );
  const { attempt, problem } = attempts(form);

  function onsubmit(event) {
    event.preventDefault();
    attempt(async () => {
      const { runId } = await post("runs", { request: request.value, start: !review.checked });
      sessionStorage.removeItem(DRAFT);
      location.hash = runLink(runId);
      refreshOverview();
    });
  }

  const intro = h("div", h("h1", t.welcome), h("p.muted", t.promise));
  return h("div.view.welcome", intro, form, problem, toolList());
}

function toolList() {
  const section = h("section.stack");
  knownTools().then((tools) => {
    const chips = [...tools.values()].map(({ name, policy, description }) =>
      h(
        "li.chip",
        { title: description, "data-policy": policy },
        name,
        policy !== "allow" && h("span.policy", t.policy[policy]),
      ),
    );
    const more = chips.length > SHOWN_TOOLS && h("li.chip", `+${chips.length - SHOWN_TOOLS}`);
    fill(section, h("h2.caption", t.yourTools), h("ul.chips", chips.slice(0, SHOWN_TOOLS), more));
  });
  return section;
}
