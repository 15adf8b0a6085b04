// Sending files, with progress, a summary, and another try for each that failed.
import { $, attempt, button, element, json } from "./common.js";

const FILES_A_REQUEST = 8;
const held = new Map(), unsent = new Map();  // by name: failed files, and why the server never got one

export async function showFailures() {
  const failures = new Map([...(await json("failures")).map(({ name, error }) => [name, error]), ...unsent]);
  $("#failures").replaceChildren(...[...failures].map(([name, error]) => {
    const item = element("li", `${error} `);
    item.append(button("Try again", () => held.has(name) ? attempt(() => upload([held.get(name)])) : $("#files").click()));
    return item;
  }));
}

async function send(files) {
  const body = new FormData();
  for (const file of files) { body.append("files", file); unsent.delete(file.name); held.delete(file.name); }
  try {
    return await json("classify", { method: "POST", body });
  } catch (error) {
    if (files.length > 1) return (await Promise.all(files.map(file => send([file])))).flat();
    held.set(files[0].name, files[0]);  // a file that was refused must be mended and chosen again
    unsent.set(files[0].name, `${files[0].name}: ${error.message}`);
    return [{ error: error.message }];
  }
}

async function upload(files) {
  const tally = new Map();
  Object.assign($("#sent"), { hidden: false, max: files.length, value: 0 });
  for (let start = 0; start < files.length; start += FILES_A_REQUEST) {
    for (const source of await send(files.slice(start, start + FILES_A_REQUEST))) {
      const outcome = source.error ? "failed" : source.label ?? source.status;
      tally.set(outcome, (tally.get(outcome) ?? 0) + 1);
      $("#sent").value += 1;
    }
    $("#summary").textContent = `${$("#sent").value} of ${files.length} files: ${[...tally].map(([name, n]) => `${n} ${name}`).join(", ")}`;
  }
  $("#sent").hidden = true;
  document.dispatchEvent(new Event("uploaded"));
  await showFailures();
}

document.ondragover = event => event.preventDefault();
document.ondrop = event => {
  event.preventDefault();
  const files = [...event.dataTransfer.files];
  attempt(() => upload(files));
};
$("#files").onchange = ({ target }) => {
  const files = [...target.files];
  target.value = "";
  target.blur();
  attempt(() => upload(files));
};
