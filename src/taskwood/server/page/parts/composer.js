// Takes a request with its attachments, starts its run, and goes there.

import { post, upload } from "../data/api.js";
import { draftOf } from "../data/drafts.js";
import { refreshOverview } from "../data/overview.js";
import { t } from "../words/labels.js";
import { fill, h } from "./dom.js";
import { attempts, sendOnEnter } from "./forms.js";
import { runLink } from "./pieces.js";

const UPLOAD_MB = 25;

/** `follows` is the run whose conversation it continues, if any. */
export function composer({ label, placeholder, follows }) {
  const draft = draftOf("request", follows);
  const state = draft.read() ?? { request: "", review: true, files: [], runId: newId() };
  const request = h("textarea", {
    "aria-label": label,
    placeholder,
    autofocus: !follows,
    onkeydown: sendOnEnter,
    oninput: () => change({ request: request.value, runId: newId() }),
  });
  request.value = state.request;
  const review = h("input", {
    type: "checkbox",
    checked: state.review,
    onchange: () => change({ review: review.checked }),
  });
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => attach([...picker.files]),
  });
  const chips = h("ul.chips");
  const form = h("form.composer.card.stack", { onsubmit, ondragover, ondrop });
  const { attempt, problem } = attempts(form);

  // The id changes only with what is asked, so that a Start whose reply was lost is safe to repeat.
  function change(changes) {
    draft.save(Object.assign(state, changes));
  }

  function setFiles(files) {
    change({ files, runId: newId() });
    fill(chips, files.map(chip));
  }

  function chip(file) {
    const onclick = () => setFiles(state.files.filter((each) => each !== file));
    const attributes = { type: "button", "aria-label": t.detach(file.name), onclick };
    return h("li.chip", file.name, " ", h("button.link", attributes, "×"));
  }

  function attach(chosen) {
    picker.value = "";
    attempt(async () => {
      for (const file of chosen) {
        if (file.size > UPLOAD_MB * 2 ** 20) throw new Error(t.tooLarge(file.name, UPLOAD_MB));
        const sent = await upload(file);
        setFiles([...state.files.filter(({ name }) => name !== sent.name), sent]);
      }
    });
  }

  function ondragover(event) {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  }

  function ondrop(event) {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    attach([...event.dataTransfer.files]);
  }

  function onsubmit(event) {
    event.preventDefault();
    if (!state.request.trim()) return request.focus();
    attempt(async () => {
      const { request, review, files, runId } = state;
      const attach = files.map(({ id }) => id);
      await post("runs", { request, start: !review, attach, runId, follows });
      draft.drop();
      location.hash = runLink(runId);
      refreshOverview();
    });
  }

  const options = h(
    "div.buttons",
    h("button", { type: "button", onclick: () => picker.click() }, t.attach),
    h("label.check", review, t.reviewFirst),
  );
  fill(chips, state.files.map(chip));
  const foot = h("div.spread", options, h("button.primary", t.start));
  return fill(form, request, chips, problem, foot, picker);
}

// Not randomUUID, which a page that is served over plain HTTP lacks.
function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => (byte % 32).toString(32)).join("");
}
