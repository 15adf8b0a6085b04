// Users' text only ever goes into the page through textContent.
const $ = selector => document.querySelector(selector);
const FILES_A_REQUEST = 8;
let state, current, listedVersions, reviewing = Promise.resolve();

async function api(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.token ?? ""}`, ...options.headers };
  const reply = await fetch(`api/${path}`, { ...options, headers });
  if (reply.ok) return reply;
  const { detail } = await reply.json();
  throw new Error(typeof detail === "string" ? detail : JSON.stringify(detail));
}

const json = async (path, options) => (await api(path, options)).json();
const blobUrl = async path => URL.createObjectURL(await (await api(path)).blob());
const complain = error => { $("#message").textContent = error.message; };
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function attempt(action) {
  $("#message").textContent = "";
  return action().catch(complain);
}

function button(text, action) {
  return Object.assign(element("button", text), { onclick: action });
}

function card(source) {
  const figure = $("#card").content.firstElementChild.cloneNode(true);
  figure.querySelector("b").textContent = source.name;
  figure.querySelector("span").textContent = source.error ?? `${source.label ?? "No class"} (${source.status})`;
  for (const [label, probability] of Object.entries(source.probabilities)) {
    const value = element("dd", probability.toFixed(2));
    value.prepend(Object.assign(element("meter"), { value: probability }));
    figure.querySelector("dl").append(element("dt", label), value);
  }
  const kinds = [source.id && "picture", source.label && "view"];
  figure.querySelectorAll("img").forEach((image, place) => {
    if (!kinds[place]) return image.remove();
    image.onload = () => URL.revokeObjectURL(image.src);
    blobUrl(`sources/${source.id}/${kinds[place]}.png`).then(url => { image.src = url; }, () => image.remove());
  });
  return figure;
}

function review(source) {
  current = source;
  $("#current").replaceChildren(source ? card(source) : element("p", "Nothing is waiting for review."));
  $("#choices").hidden = $("#comment").hidden = !source;
}

async function reviewNext() {
  review((await json("queue?limit=1"))[0]);
  await refresh();
}

// A key counts for the source that was on show when it was pressed, and only once.
function choose(label) {
  const source = current;
  reviewing = reviewing.then(() => source && source === current && label && attempt(async () => {
    await api(`sources/${source.id}/label`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ label, comment: $("#comment").value }),
    });
    $("#comment").value = "";
    await reviewNext();
  }));
}

async function upload(files) {
  for (let start = 0; start < files.length; start += FILES_A_REQUEST) {
    const body = new FormData();
    for (const file of files.slice(start, start + FILES_A_REQUEST)) body.append("files", file);
    for (const source of await json("classify", { method: "POST", body }).catch(complain) ?? []) {
      $("#uploads").append(Object.assign(card(source), { onclick: () => source.id && review(source) }));
    }
  }
  await reviewNext();
}

function operate(path) {
  return attempt(async () => {
    await api(path, { method: "POST" });
    await refresh();
  });
}

async function refresh() {
  state = await json("models");
  const { counts, retraining, versions, active } = state;
  $("#counts").textContent = `${counts.waiting} waiting, ${counts.reviewed} reviewed`;
  $("#progress").textContent = retraining.progress;
  $("#retrain").disabled = retraining.state === "running";
  $("#rollback").disabled = !state.previous;
  if (listedVersions === `${versions.length} ${active}`) return;
  listedVersions = `${versions.length} ${active}`;
  $("#versions").replaceChildren(...versions.map(({ id, note }) => {
    const item = element("li", `${note} `);
    item.append(id === active ? element("b", "Active") : button("Promote", () => operate(`models/${id}/promote`)));
    return item;
  }));
}

async function start() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) sessionStorage.token = token;
  history.replaceState(null, "", location.pathname);
  await reviewNext();
  $("#choices").replaceChildren(
    button("Enter: confirm", () => choose(current?.label)),
    ...state.labels.map((label, place) => button(place < 9 ? `${place + 1}: ${label}` : label, () => choose(label))),
  );
}

document.onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (event.target === $("#comment")) return event.key === "Enter" ? event.target.blur() : undefined;
  const label = event.key === "Enter" ? current?.label : state?.labels[event.key - 1];
  if (!label || (event.key === "Enter" && event.target.matches(":focus-visible"))) return;
  event.preventDefault();
  choose(label);
};
document.onclick = event => { if (event.detail && event.target.matches("button")) event.target.blur(); };
document.ondragover = event => event.preventDefault();
document.ondrop = event => {
  event.preventDefault();
  attempt(() => upload([...event.dataTransfer.files]));
};
$("#files").onchange = ({ target }) => {
  const files = [...target.files];
  target.value = "";
  target.blur();
  attempt(() => upload(files));
};
$("#retrain").onclick = () => operate("models/retrain");
$("#rollback").onclick = () => operate("models/rollback");
for (const link of document.querySelectorAll("[data-download]")) {
  const { download } = link.dataset;
  link.onclick = () => attempt(async () => Object.assign(element("a"), { href: await blobUrl(download), download }).click());
}
window.onhashchange = () => attempt(start);
setInterval(() => state?.retraining.state === "running" && refresh().catch(complain), 1000);
attempt(start);
