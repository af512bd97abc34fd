// The page's own words, in the first of the browser's languages that it knows.

import en from "./en.js";
import ru from "./ru.js";

const KNOWN = { en, ru };

export const language =
  navigator.languages.map((tag) => tag.split("-")[0]).find((code) => code in KNOWN) ?? "en";

export const t = KNOWN[language];
