const TOKEN = "gradebox-token";

export class Unauthorized extends Error {}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

export function setToken(token) {
  sessionStorage.setItem(TOKEN, token);
}

export async function send(path, body, method = body ? "POST" : "GET") {
  const headers = { "Content-Type": "application/json" };
  // A header holds only Latin-1, and a token that was mistyped should be refused like any other.
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN).replace(/[^ -\xff]/g, "?")}`;
  const reply = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body) }).catch(() =>
    Promise.reject(new Error("The service does not answer.")),
  );
  if (reply.ok) return reply;
  if (reply.status === 401) throw new Unauthorized("The token was refused. Load the page again.");
  const failure = await reply.json().catch(() => null);
  throw new Error(failure?.error?.message ?? `The service answered ${reply.status}.`);
}

export async function call(path, body, method) {
  return (await send(path, body, method)).json();
}

export function runPath(name, rest) {
  return `runs/${encodeURIComponent(name)}/${rest}`;
}
