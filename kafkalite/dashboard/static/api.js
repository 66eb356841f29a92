// Calls to the dashboard's server. A failure is an Error whose message is fit to show.

const VIEW_TIMEOUT_MS = 5000;

/** A header can hold only ASCII, and so can a token. */
export function setToken(token) {
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, "?"));
}

export function get(name, query = {}) {
  const signal = AbortSignal.timeout(VIEW_TIMEOUT_MS);
  return call(`${name}?${new URLSearchParams(query)}`, { signal });
}

export function post(name, body) {
  return call(name, { method: "POST", body: JSON.stringify(body) });
}

async function call(path, options) {
  const headers = { "content-type": "application/json" };
  const token = sessionStorage.getItem("token");
  if (token) headers.authorization = `Bearer ${token}`;
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
    answer = await response.json();
  } catch {
    throw new Error("The dashboard’s server is not answering.");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}
