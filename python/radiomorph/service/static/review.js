// The list, and the source on show. Every action runs in turn, so none sees another half done.
import { $, api, attempt, button, element, json, post, say } from "./common.js";
import { loadPictures, showPictures } from "./viewer.js";

const PAGE = 50, LOOK_MS = 350;  // a label that comes sooner was meant for the source before
const OTHERS = { c: "cannot tell", x: "not a galaxy" };
const trail = [], undoable = [];
let rows = [], offset = 0, like, current, shownAt = Infinity, classes = [], queue = Promise.resolve();

function inTurn(action) {
  $("#panel").ariaBusy = true;
  const turn = queue = queue.then(() => attempt(action)).then(() => { $("#panel").ariaBusy = turn !== queue; });
  return turn;
}

const changed = () => document.dispatchEvent(new Event("reviewed"));

async function loadList(start) {
  const query = new URLSearchParams(new FormData($("#filter")));
  for (const pair of [["limit", PAGE], ["offset", offset = Math.max(start, 0)], ["like", like?.id ?? 0]]) query.set(...pair);
  const reply = await api(`sources?${query}`), total = Number(reply.headers.get("X-Total-Count"));
  rows = await reply.json();
  if (!rows.length && offset) return loadList(0);
  $("#range").textContent = `${Math.min(offset + 1, total)} to ${offset + rows.length} of ${total.toLocaleString("en")}`;
  $("#earlier").disabled = !offset;
  $("#later").disabled = offset + rows.length >= total;
  $("#score").textContent = like ? "Alike" : "Odd";
  Object.assign($("#unlike"), { hidden: !like, textContent: `Like ${like?.name} ✕` });
  $("#filter").elements.order.hidden = Boolean(like);
  showList();
}

function showList() {
  $("#rows").replaceChildren(...rows.map(row => {
    const line = element("tr", "", { onclick: () => inTurn(() => open(row.id)) });
    const review = [row.reviewed_label, row.comment].filter(Boolean).join(": ");
    const answer = row.label && `${row.label} ${row.probability.toFixed(2)}`, score = like ? row.similarity : row.oddness;
    const cells = [row.name, answer, row.status, row.size == null ? "" : `${row.size.toFixed(0)}″`, score?.toFixed(2), review];
    line.append(...cells.map(text => element("td", text ?? "", { title: text ?? "" })));
    line.classList.toggle("current", row.id === current?.id);
    return line;
  }));
  const marked = $("#rows .current");
  if (marked) $("#scroll").scrollTop = marked.offsetTop - $("#scroll").clientHeight / 2;
}

function showReview() {
  const { label, reviewed_label: reviewed, history } = current, standing = reviewed ?? label;
  const choice = (key, name) => {
    const made = button(key ? `${key}: ${name}` : name, () => choose(name));
    made.classList.toggle("chosen", name === reviewed);
    return made;
  };
  $("#choices").replaceChildren(
    ...standing ? [button(`Enter: ${reviewed ? "keep" : "confirm"} ${standing}`, () => choose(standing))] : [],
    ...classes.map((name, place) => choice(place < 9 && place + 1, name)),
    ...Object.entries(OTHERS).map(pair => choice(...pair)),
  );
  $("#history").replaceChildren(...history.map(entry => element("li",
    `${entry.created} ${entry.reviewer || "Someone"}: ${entry.label || "no label"}${entry.comment && `, “${entry.comment}”`}`)));
  $("#back").hidden = !trail.length;
  $("#undo").hidden = !undoable.length;
  $("#similar").hidden = !current.has_embedding;
}

// The comment box is locked from here to the new source's, so no word can land on the wrong one.
async function open(id, isForward = true) {
  shownAt = Infinity;
  $("#comment").readOnly = true;
  try {
    await saveComment();
    const source = id && await json(`sources/${id}`), pictures = source && await loadPictures(source);
    if (isForward && current && current.id !== id) trail.push(current.id);
    current = source;
    $("#panel").hidden = !source;
    $("#empty").hidden = Boolean(source);
    if (source) {
      $("#name").textContent = source.name;
      $("#status").textContent = `${source.label ?? "No class"}, ${source.status}. ${source.meaning}`;
      $("#comment").value = source.comment ?? "";
      showPictures(source, pictures);
      showReview();
    }
    showList();
  } finally {
    $("#comment").readOnly = false;
    shownAt = performance.now();
  }
}

async function send(source, change) {
  let isStale = false;
  try {
    const saved = await post(`sources/${source.id}/label`, { ...change, reviewer: $("#reviewer").value, revision: source.revision });
    for (const step of undoable) if (step.id === saved.id && step.revision === source.revision) step.revision = saved.revision;
    return saved;
  } catch (error) {
    isStale = error.status === 409;
    throw error;
  } finally {
    const latest = await json(`sources/${source.id}`);
    rows = rows.map(row => row.id === source.id ? { ...latest, similarity: row.similarity } : row);
    if (current?.id === source.id) {
      if (isStale && !isTyped()) $("#comment").value = latest.comment ?? "";
      current = latest;
      showReview();
    }
    showList();
    changed();
  }
}

const isTyped = () => current && $("#comment").value !== (current.comment ?? "");
const saveComment = () => isTyped() && send(current, { comment: $("#comment").value });

async function next() {
  const place = rows.findIndex(row => row.id === current?.id);
  if (place + 1 < rows.length) return open(rows[place + 1].id);
  const haveLeft = $("#filter").elements.review.value === "waiting" ? rows.filter(row => row.reviewed_label).length : 0;
  await loadList(offset + rows.length - haveLeft);
  if (rows.length || !current) return open(rows[0]?.id);
  await open(current.id);
  say("That was the last one.");
}

function choose(label) {
  if (!current || !label || performance.now() - shownAt < LOOK_MS) return;
  const { id } = current;
  shownAt = Infinity;
  say("");
  inTurn(async () => {
    try {
      if (current?.id !== id) return;
      const before = current.reviewed_label ?? "";
      if (label !== before) {
        const { revision } = await send(current, { label, comment: $("#comment").value });
        undoable.push({ id, revision, label: before });
      }
      await next();
    } finally {
      shownAt = performance.now();
    }
  });
}

const restart = async () => { await loadList(0); await open(rows[0]?.id); };
const ACTIONS = {
  skip: next,
  back: () => trail.length && open(trail.pop(), false),
  async undo() {
    const step = undoable.pop();
    if (!step) return;
    await send(step, { label: step.label });
    await open(step.id);
  },
  similar() {
    if (!current?.has_embedding) return;
    like = current;
    $("#filter").reset();
    $("#filter").elements.review.value = "";
    return restart();
  },
  unlike: () => { like = undefined; return restart(); },
  earlier: () => loadList(offset - PAGE),
  later: () => loadList(offset + PAGE),
};
const KEYS = { ArrowRight: "skip", s: "skip", ArrowLeft: "back", b: "back", u: "undo", l: "similar" };
for (const [name, action] of Object.entries(ACTIONS)) $(`#${name}`).onclick = () => { say(""); inTurn(action); };

document.onkeydown = event => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (target.matches("input, select")) return ["Enter", "Escape"].includes(key) && !target.closest("#new-class") ? target.blur() : undefined;
  if (key === "Enter" && target.matches("button, a")) return;
  const label = key === "Enter" ? current?.reviewed_label ?? current?.label : OTHERS[key] ?? classes[key - 1];
  if (!label && !KEYS[key]) return;
  event.preventDefault();
  label ? choose(label) : $(`#${KEYS[key]}`).onclick();
};
document.onclick = event => { if (event.detail && event.target.matches("button")) event.target.blur(); };
document.addEventListener("change", ({ target }) => target.matches("select, [type=range], [type=checkbox]") && target.blur());
$("#comment").onchange = () => inTurn(saveComment);
$("#filter").oninput = () => inTurn(restart);
$("#filter").onsubmit = event => event.preventDefault();
addEventListener("pagehide", saveComment);

export function setChoices(names, statuses) {
  if (String(names) === String(classes)) return;
  classes = names;
  for (const [name, values] of [["label", [...names, ...Object.values(OTHERS)]], ["status", statuses]]) {
    const select = $("#filter").elements[name], { value } = select;
    select.replaceChildren(new Option(`any ${name === "label" ? "class" : name}`, ""), ...values.map(text => new Option(text)));
    select.value = value;
  }
  if (current) showReview();
}

// New sources join the list, and the one on show stays.
export const refreshList = () => inTurn(() => current ? loadList(offset) : restart());
