// The page's own words, in the language that was chosen, or else the browser's.

import en from "./en.js";
import ru from "./ru.js";

const KNOWN = { en, ru };
const KEY = "taskwood-language";
const wanted = [localStorage.getItem(KEY), ...navigator.languages.map((tag) => tag.split("-")[0])];

export const language = wanted.find((code) => code in KNOWN) ?? "en";

export const otherLanguage = language === "en" ? "ru" : "en";

export const t = KNOWN[language];

export const nameOf = (code) => KNOWN[code].languageName;

/** Loads the page anew. Drafts outlast that. */
export function switchLanguage() {
  localStorage.setItem(KEY, otherLanguage);
  location.reload();
}
