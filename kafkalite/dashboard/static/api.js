// Calls to the dashboard's server. A failure is an Error whose message is fit to show.

const VIEW_TIMEOUT_MS = 5000;

/** A header can hold only ASCII, and so can a token. */
export function setToken(token) {
  sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
}

export function get(name, query = {}) {
  const signal = AbortSignal.timeout(VIEW_TIMEOUT_MS);
  return call(`${name}?${new URLSearchParams(query)}`, { signal });
}

/** Aborting `signal` makes this fail, and the server drop the work. */
export function post(name, body, signal) {
  return call(name, { method: "POST", body: JSON.stringify(body), signal });
}

/** For an answer with a line of JSON for each event. `onEvents` gets those that came together. */
export async function stream(name, body, signal, onEvents) {
  const response = await send(name, { method: "POST", body: JSON.stringify(body), signal });
  if (response.headers.get("content-type") !== "application/x-ndjson") return read(response);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { done, value } = await reader.read().catch(noAnswer);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    onEvents(lines.map((line) => JSON.parse(line)));
  }
}

const call = async (path, options) => read(await send(path, options));

function noAnswer() {
  throw new Error("The dashboard’s server is not answering.");
}

function send(path, options) {
  const headers = { "content-type": "application/json" };
  const token = sessionStorage.getItem("token");
  if (token) headers.authorization = `Bearer ${token}`;
  return fetch(`api/${path}`, { ...options, headers }).catch(noAnswer);
}

async function read(response) {
  const text = await response.text().catch(noAnswer);
  const { ok, status, statusText } = response;
  const isOurs = response.headers.get("content-type") === "application/json"; // or a proxy's
  if (ok && isOurs) return JSON.parse(text);
  const message = isOurs ? JSON.parse(text).error : `The answer was HTTP ${status} ${statusText}`;
  throw Object.assign(new Error(message), { status });
}
