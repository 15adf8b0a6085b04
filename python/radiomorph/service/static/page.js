// Joins the parts, and shows the models and only those actions that would succeed.
import { $, attempt, blobUrl, button, element, json, post, say } from "./common.js";
import { refreshList, setChoices } from "./review.js";
import { showFailures } from "./uploads.js";

let state, drawn, asked = 0;

function download(text, path, name) {
  return button(text, () => attempt(async () => element("a", "", { href: await blobUrl(path), download: name }).click()));
}

// The second click of a double click is not a second order.
const operate = path => event => event.detail > 1 || attempt(async () => {
  say("");
  await post(path);
  await refresh();
});

async function refresh() {
  const mine = ++asked, latest = await json("models");
  if (mine !== asked) return;
  const { counts, retraining, versions, active, obstacles, surveys } = state = latest;
  setChoices(state.classes, state.statuses);
  $("#counts").textContent = `${counts.waiting} waiting, ${counts.reviewed} reviewed`;
  const hint = retraining.state !== "running" && obstacles?.retrain ? `Cannot retrain yet: ${obstacles.retrain}` : "";
  $("#progress").textContent = `${retraining.progress} ${hint}`;
  $("#retrain").hidden = !obstacles || Boolean(obstacles.retrain);
  $("#rollback").hidden = !obstacles || !state.previous;
  $("#rollback").onclick = operate(`models/rollback?active=${active}`);
  const key = JSON.stringify([versions, active, obstacles, surveys, counts.reviewed > 0]);
  if (key === drawn) return;
  drawn = key;
  $("#versions").replaceChildren(...versions.map(({ id, note }) => {
    const item = element("li", `${note} `);
    if (id === active) item.append(element("b", "Active"));
    else if (obstacles) item.append(obstacles[id] ? element("i", obstacles[id].split(". ")[0]) : button("Promote", operate(`models/${id}/promote`)));
    return item;
  }));
  $("#downloads").replaceChildren(
    download("Download results", "results.csv", "results.csv"),
    ...counts.reviewed ? [download("Export labels", "labels.zip", "labels.zip")] : [],
    ...surveys.map(({ id, name }) => download(`Reviewed ${name}`, `surveys/${id}.zip`, `reviewed-${name}.zip`)),
  );
}

async function start() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) sessionStorage.token = token;
  history.replaceState(null, "", location.pathname);
  await refresh();
  await Promise.all([refreshList(), showFailures()]);
}

$("#reviewer").value = localStorage.reviewer ?? "";
$("#reviewer").onchange = ({ target }) => { localStorage.reviewer = target.value; };
$("#retrain").onclick = operate("models/retrain");
$("#new-class").onsubmit = event => {
  const field = event.target.elements.title;
  event.preventDefault();
  field.blur();
  attempt(async () => {
    await post("classes", { name: field.value });
    field.value = "";
    await refresh();
  });
};
document.addEventListener("reviewed", () => attempt(refresh));
document.addEventListener("uploaded", () => attempt(() => Promise.all([refresh(), refreshList()])));
window.onhashchange = () => attempt(start);
(function poll() {
  const wait = () => setTimeout(poll, 1000);
  state?.retraining.state === "running" ? attempt(refresh).then(wait) : wait();
})();
attempt(start);
