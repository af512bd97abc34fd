// The page's own words, in the first of the browser's languages that it knows.

import en from "./labels.en.js";
import ru from "./labels.ru.js";

const KNOWN = { en, ru };

export const language =
  navigator.languages.map((tag) => tag.split("-")[0]).find((code) => code in KNOWN) ?? "en";

export const t = KNOWN[language];
