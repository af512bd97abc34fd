// What was typed and not yet sent. It outlasts a reload, and goes with the tab.

import { tell } from "../parts/alerts.js";
import { t } from "../words/labels.js";

export function draftOf(...names) {
  const key = `taskwood-draft ${names.join(" ")}`;
  return {
    read: () => JSON.parse(sessionStorage.getItem(key)),
    drop: () => sessionStorage.removeItem(key),
    save(value) {
      try {
        sessionStorage.setItem(key, JSON.stringify(value));
      } catch {
        tell(t.draftNotKept, { briefly: true });
      }
    },
  };
}
