// Talks to the server. URLs are relative, so that the app may be mounted under any path.

import { parse } from "./json.js";
import { t } from "../words/labels.js";
import { askForToken, storedToken } from "./token.js";

export class Refusal extends Error {}

export const runPath = (id) => `runs/${encodeURIComponent(id)}`;

export async function get(path) {
  return parse(await (await send(path)).text());
}

export async function post(path, body = {}) {
  return (await send(path, { method: "POST", body: JSON.stringify(body) })).json();
}

/** A run's events. EventSource would do, but it cannot send a token. */
export async function* events(runId, signal) {
  const response = await send(`${runPath(runId)}/events`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = part.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield parse(line.slice(5));
  }
}

async function send(path, options = {}) {
  for (;;) {
    const token = storedToken();
    const headers = { "Content-Type": "application/json" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
      throw new Error(t.unreachable);
    });
    if (response.ok) return response;
    if (response.status !== 401) throw await failureOf(response);
    if (token === storedToken()) await askForToken({ wasWrong: Boolean(token) });
  }
}

async function failureOf(response) {
  const { error } = await response.json().catch(() => ({})); // a proxy's error is not JSON
  return error ? new Refusal(error) : new Error(`${t.unreachable} (${response.status})`);
}
