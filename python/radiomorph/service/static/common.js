// Requests and small elements. Users' text only ever goes into the page through textContent.
export const $ = selector => document.querySelector(selector);
export const element = (tag, textContent = "", more = {}) =>
  Object.assign(document.createElement(tag), { textContent }, more);
export const button = (text, onclick) => element("button", text, { onclick });
export const say = text => { $("#message").textContent = text; };

export async function api(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.token ?? ""}`, ...options.headers };
  const reply = await fetch(`api/${path}`, { ...options, headers });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({ detail: reply.statusText }));
  throw Object.assign(new Error(detail), { status: reply.status });
}
export const json = async (path, options) => (await api(path, options)).json();
export const post = (path, body = {}) => json(path, {
  method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), keepalive: true,
});
export const blobUrl = async path => URL.createObjectURL(await (await api(path)).blob());
export const attempt = action => Promise.resolve().then(action).catch(error => say(error.message));
