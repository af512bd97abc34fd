// An answer as rendered Markdown. The server parses it, and only what is named here is built.

import { post } from "../data/api.js";
import { t } from "../words/labels.js";
import { fill, h } from "./dom.js";
import { longText } from "./pieces.js";

const DEEPEST = 60;
const TAGS = "p blockquote ul ol li table thead tbody tr th td strong em s a".split(" ");

/** Plain text at first, and for good if it is too long or the server does not answer. */
export function markdown(text) {
  const element = h("div.markdown", longText(text));
  post("page/markdown", { text })
    .then(({ tokens }) => fill(element, build(tokens)))
    .catch(() => {});
  return element;
}

function build(tokens) {
  const open = [h("div")];
  for (const token of tokens) {
    if (open.length > DEEPEST) throw new RangeError("nested too deeply");
    if (token.nesting < 0) open.pop();
    else if (token.nesting > 0) open.push(open.at(-1).appendChild(container(token)));
    else open.at(-1).append(leaf(token));
  }
  return open[0];
}

function container({ tag, attributes: { href, start, style } }) {
  const level = /^h(\d)$/.exec(tag)?.[1];
  if (level) return h(`h${Math.min(Number(level) + 2, 6)}`); // under the page's own headings
  if (tag === "a") return link(href);
  return h(TAGS.includes(tag) ? tag : "span", { start, "data-align": style?.split(":")[1] });
}

function leaf({ type, tag, text, attributes }) {
  // Loading an image would tell its site whatever a model has put in its address.
  if (type === "image") return fill(link(attributes.src), `${t.image}: ${text}`);
  if (type === "code_inline") return h("code", text);
  if (tag === "code") return h("pre", { tabindex: 0 }, h("code", text));
  if (tag === "br" || tag === "hr") return h(tag);
  return h("span", text);
}

function link(href) {
  if (!/^(https?|mailto):/i.test(href)) return h("span");
  return h("a", { href, title: href, target: "_blank", rel: "noreferrer" });
}
