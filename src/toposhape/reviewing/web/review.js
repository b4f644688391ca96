import { detailsOf, nameOf } from "../../reports/web/details.js";
import { byId, chip, element, whole } from "../../reports/web/dom.js";
import { ThematicMap } from "../../reports/web/map.js";
import { Connection } from "./connection.js";

const POLL_MILLISECONDS = 600;
const CLASS_KEYS = [..."1234567890abcdefghijlmopqrtvwxyz"];
const COMMAND_KEYS = { enter: "accept", k: "keep", s: "skip", u: "undo" };

const server = new Connection();
const [polygons] = await Promise.all([server.polygons(), server.exchange("changes")]);
const { findings } = server;
const map = new ThematicMap(polygons, findings, { onClick: (polygon) => polygon !== null && show(polygon) });
const skipped = new Set();
let queue = server.state.queues[0]?.name;
let current = null;
// What Enter stands for. Retraining never changes it under a finger that is already on its way down.
let offered = -1;
let finished = false;

function show(polygon, { fly = false } = {}) {
  current = polygon;
  offered = findings.columns.predicted[polygon] ?? -1;
  map.select(polygon, { fly: fly && polygon !== null });
  const given = findings.columns.given[polygon] ?? -1;
  const verb = given >= 0 && offered >= 0 && given !== offered ? "Change to" : "Accept";
  byId("accept-name").textContent = `${verb} ${findings.classes[offered]?.name ?? ""}`;
  byId("accept").disabled = offered < 0;
  byId("keep-name").textContent = `Keep ${findings.classes[given]?.name}`;
  byId("keep").hidden = given < 0;
  byId("skip").disabled = polygon === null;
  byId("card").hidden = polygon === null;
  byId("hint").textContent = `${polygon === null ? "Nothing is waiting. " : ""}Click any polygon to give it a class.`;
  if (polygon === null) return;
  const codes = [["Coded as", given], ["Suggested", offered]];
  byId("details").replaceChildren(...detailsOf(polygon, polygons, findings, codes));
}

function showNext() {
  const waiting = server.state.queues.find(({ name }) => name === queue)?.polygons ?? [];
  if (waiting.every((polygon) => skipped.has(polygon))) skipped.clear();
  show(waiting.find((polygon) => !skipped.has(polygon)) ?? null, { fly: true });
}

function showState() {
  const { counts, training, failure } = server.state;
  for (const [origin, count] of Object.entries(counts)) byId(origin).textContent = whole(count);
  byId("undo").disabled = !counts.reviewed;
  byId("training").textContent = training ? "Retraining…" : "Up to date";
  if (failure) say(failure, "problem");
}

function showClasses() {
  if (byId("classes").children.length === findings.classes.length) return;
  const button = (entry, code) => {
    const key = element("kbd", {}, CLASS_KEYS[code]?.toUpperCase() ?? "");
    return element("button", { className: "key-button", onclick: () => decide(entry.name) }, key, chip(entry));
  };
  byId("classes").replaceChildren(...findings.classes.map(button));
  byId("names").replaceChildren(...findings.classes.map(({ name }) => element("option", { value: name })));
}

function showQueues() {
  const button = ({ name }) => {
    const onclick = () => {
      queue = name;
      showQueues();
      showNext();
    };
    return element("button", { ariaPressed: name === queue, onclick }, name);
  };
  byId("queues").hidden = server.state.queues.length < 2;
  byId("queues").replaceChildren(...server.state.queues.map(button));
}

function say(message, className = "") {
  Object.assign(byId("status"), { textContent: message, className });
}

async function exchange(action, body) {
  if (await server.exchange(action, body)) {
    map.recolour();
    showClasses();
  }
  showState();
}

/** Send a change, then go on. Keys pressed meanwhile are dropped: they would decide a polygon not yet seen. */
async function act(action, body, then) {
  if (byId("answers").ariaBusy === "true" || finished) return;
  byId("answers").ariaBusy = true;
  try {
    await exchange(action, body);
    then();
  } catch (error) {
    say(error.message, "problem");
  }
  byId("answers").ariaBusy = false;
}

function decide(name) {
  const polygon = current;
  if (polygon === null) return;
  act("decide", { polygon, name }, () => {
    say(`Recorded ${findings.classes[findings.columns.given[polygon]].name} for ${nameOf(polygons, polygon)}.`);
    byId("naming").reset();
    byId("map").focus();
    showNext();
  });
}

async function poll() {
  if (finished) return;
  try {
    await exchange("changes");
    if (current === null) showNext();
  } catch (error) {
    if (!finished) say(error.message, "problem");
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

byId("accept").onclick = () => decide(findings.classes[offered].name);
byId("keep").onclick = () => decide(findings.classes[findings.columns.given[current]].name);
byId("skip").onclick = () => {
  skipped.add(current);
  showNext();
};
byId("undo").onclick = () => {
  const polygon = server.state.last;
  act("undo", {}, () => {
    say("Undone.");
    if (polygon !== null) show(polygon, { fly: true });
  });
};
byId("naming").onsubmit = (event) => {
  event.preventDefault();
  decide(byId("name").value);
};
byId("save").onclick = () => act("save", {}, () => say(`Wrote ${server.state.out}.`));
byId("finish").onclick = () =>
  act("finish", {}, () => {
    finished = true;
    say(`Wrote ${server.state.out}. You can close this page.`);
    byId("hint").textContent = byId("training").textContent = "";
    for (const control of document.querySelectorAll("aside button, aside input")) control.disabled = true;
  });

// A clicked button gives up the focus, or the next Enter would press it again instead of accepting.
document.addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button")) byId("map").focus();
});

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.target === byId("name")) {
    if (key === "escape") byId("map").focus();
    return;
  }
  if (event.repeat || event.altKey || (key === "enter" && event.target.closest("button"))) return;
  if (event.ctrlKey || event.metaKey) {
    if (key === "z") byId("undo").click();
    return;
  }
  const button = byId(COMMAND_KEYS[key]) ?? byId("classes").children[CLASS_KEYS.indexOf(key)];
  if (key === "n") byId("name").focus();
  else if (button && !button.hidden) button.click();
  else return;
  event.preventDefault();
};

showClasses();
showQueues();
showState();
showNext();
poll();
