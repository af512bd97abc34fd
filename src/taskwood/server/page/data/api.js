// Talks to the server. URLs are relative, so that the app may be mounted under any path.

import { parse } from "./json.js";
import { t } from "../words/labels.js";
import { rewordedError } from "../words/rewording.js";
import { askForToken, storedToken } from "./token.js";

/** The server has answered, and has not done it. */
export class Refusal extends Error {
  constructor(message, status) {
    super(rewordedError(message));
    this.status = status;
  }
}

export const runPath = (id) => `runs/${encodeURIComponent(id)}`;

export const get = (path) => call(path);

export const post = (path, body = {}) => call(path, { method: "POST", body: JSON.stringify(body) });

export const remove = (path) => call(path, { method: "DELETE" });

export const upload = (file) =>
  call(`uploads?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });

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

async function call(path, options) {
  const response = await send(path, options);
  return parse(await response.text().catch(unreachable));
}

function unreachable() {
  throw new Error(t.unreachable);
}

async function send(path, options = {}) {
  for (;;) {
    const token = storedToken();
    const headers = options.body instanceof File ? {} : { "Content-Type": "application/json" };
    if (token) headers.Authorization = `Bearer ${token}`;
    const response = await fetch(`api/${path}`, { ...options, headers }).catch(unreachable);
    if (response.ok) return response;
    if (response.status !== 401) throw await failureOf(response);
    if (token === storedToken()) await askForToken({ wasWrong: Boolean(token) });
  }
}

async function failureOf(response) {
  const { error } = await response.json().catch(() => ({})); // a proxy's error is not JSON
  if (error) return new Refusal(error, response.status);
  return new Error(`${t.unreachable} (${response.status})`);
}
