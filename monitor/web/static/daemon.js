// Requests to the daemon.

// A frozen daemon accepts a connection and never answers.
const PATIENCE_MS = 8000;

async function request(path, options) {
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const abort = new AbortController();
  setTimeout(() => abort.abort(), PATIENCE_MS);
  const response = await fetch(url, { ...options, signal: abort.signal });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response;
}

export const machinePath = (name) => `machines/${encodeURIComponent(name)}`;

export const read = async (path, language) =>
  (await request(`${path}?${new URLSearchParams({ language })}`)).json();

export const command = (machine, kind, verb, details = {}) =>
  request(`${machinePath(machine)}/alarms/${kind}/${verb}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(details),
  });
