// Edits a call's arguments: a field for each, or all of them as JSON, to add or drop one.

import { fill, h } from "../parts/dom.js";
import { asText, parse } from "../data/json.js";
import { t } from "../words/labels.js";

export function argumentEditor(args, attempt) {
  const element = h("div.editor.stack");
  let read;

  function byField() {
    const fields = Object.entries(args).map(([name, value]) => field(name, value));
    read = () => Object.fromEntries(fields.map(({ name, read }) => [name, read()]));
    const toJson = h("button.link", { onclick: () => attempt(asJson) }, t.editAsJson);
    fill(element, fields.map(({ label }) => label), toJson);
  }

  function asJson() {
    const whole = field(t.arguments, read?.() ?? args);
    // To the server, null would mean "not edited", and it would make the original call.
    read = () => whole.read() ?? {};
    fill(element, whole.label).querySelector("textarea").focus();
  }

  (Object.keys(args).length ? byField : asJson)();
  return { element, read: () => read() };
}

function field(name, value) {
  const isText = typeof value === "string";
  const input = h(isText ? "textarea" : "textarea.code", { spellcheck: "false" });
  input.value = asText(value);
  input.rows = Math.min(input.value.split("\n").length, 12);
  const untouched = input.value; // not `value`: a textarea changes line endings

  function read() {
    if (input.value === untouched) return value;
    try {
      return isText ? input.value : parse(input.value);
    } catch (error) {
      throw new Error(`“${name}” ${t.notJson} ${error.message}`);
    }
  }

  return { name, read, label: h("label.field", name, input) };
}
