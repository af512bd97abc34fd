// Open questions as cards. A card keeps its place, and a new one comes last.

import { arrange, focusOn, h, remember } from "../parts/dom.js";
import { dropDrafts, hasDraft, keyOf, sendAnswer, tellOfLoss } from "./answering.js";
import { batchCard } from "./batch.js";
import { questionCard } from "./card.js";

const SMALLEST_BATCH = 3;

/** `about` says what a question belongs to, or with `isBatch` what it and its like do. */
export function questionList({ about, onAnswered }) {
  const element = h("div.stack.questions", { "aria-live": "polite" });
  const [cards, batches] = [new Map(), new Map()];
  const [sending, answered, opened] = [new Set(), new Set(), new Set()];
  let open = [];

  async function send(questions, answer) {
    const keys = questions.map(keyOf);
    for (const key of keys) sending.add(key);
    try {
      const wasTaken = await sendAnswer(questions, answer);
      if (wasTaken) for (const key of keys) answered.add(key);
      if (wasTaken || keys.length === 1) questions.forEach(dropDrafts);
    } finally {
      for (const key of keys) sending.delete(key);
    }
    show(open);
    onAnswered();
  }

  function onOpen(question) {
    opened.add(keyOf(question));
    show(open);
    const card = cardFor(question);
    focusOn(card);
    card.scrollIntoView({ block: "nearest" });
  }

  const cardFor = (question) =>
    remember(cards, keyOf(question), () =>
      questionCard(question, about(question), (answer) => send([question], answer)),
    );

  /** Equal for the questions that one answer may cover, and null for one that stands alone. */
  function likenessOf(question) {
    const { runId, tool, server, text, insists, diff } = question;
    const isAlone = insists || diff || opened.has(keyOf(question)) || hasDraft(question);
    return isAlone ? null : JSON.stringify([runId, tool, server, text]);
  }

  function cardsFor(likeness, group) {
    const isBatch = likeness && (group.length >= SMALLEST_BATCH || batches.has(likeness));
    if (!isBatch) return group.map(cardFor);
    const make = () => batchCard(group[0], about(group[0], { isBatch }), { send, onOpen });
    const batch = remember(batches, likeness, make);
    batch.show(group);
    return batch.element;
  }

  function noteLosses(questions) {
    const kept = new Set([...questions.map(keyOf), ...sending]);
    for (const lost of open.filter((each) => !kept.has(keyOf(each)) && hasDraft(each))) {
      dropDrafts(lost);
      tellOfLoss([lost]);
    }
  }

  function show(questions) {
    noteLosses(questions);
    open = questions.filter((question) => !answered.has(keyOf(question)));
    const groups = Map.groupBy(open, likenessOf);
    for (const likeness of batches.keys()) if (!groups.has(likeness)) batches.delete(likeness);
    const wanted = new Set([...groups].flatMap((group) => cardsFor(...group)));
    const staying = [...element.children].filter((card) => wanted.has(card));
    arrange(element, [...new Set([...staying, ...wanted])]);
  }

  return { element, show };
}
