import { byId, whole } from "../../reports/web/dom.js";
import { Finder } from "../../reports/web/finder.js";
import { ThematicMap } from "../../reports/web/map.js";
import { revealCard } from "../../reports/web/panes.js";
import { ClassList } from "./classes.js";
import { Connection, Disconnection } from "./connection.js";
import { listenForKeys } from "./keys.js";
import { Queues } from "./queues.js";
import { Selection, SelectionView } from "./selection.js";

const POLL_MILLISECONDS = 600;
const GLANCE_MILLISECONDS = 300; // that a polygon must have been on the screen before it can be decided

const server = new Connection();
const [polygons] = await Promise.all([server.polygons(), server.exchange("changes")]);
const { findings } = server;
const adds = (event) => event.shiftKey || byId("many").ariaPressed === "true";
const visit = (polygon) => show(new Selection([polygon], findings, "picked"), { fly: true });

const map = new ThematicMap(polygons, findings, { onClick, onFrame: (framed) => pick([...picked(), ...framed]), adds });
const view = new SelectionView(polygons, map, findings, visit);
const finder = new Finder(polygons, map.shapes, visit);
const queues = new Queues(server.state.queues, showNext);
const classList = new ClassList({ onChoose: decide, onRename: rename, exact: findings.exact });

const answered = new Map(); // by the depth of the undo history, each selection as it was shown
let selection;
let link = "up"; // to the server: "up", "down" or, after Finish, "closed"
let sending = false;
let unseen = false;

// What is on show

async function show(chosen, { fly = false } = {}) {
  selection = chosen;
  finder.linked = chosen.polygons.length === 1 ? chosen.polygons[0] : null;
  view.show(chosen);
  if (chosen.stage === "picked") revealCard();
  map.select(chosen.polygons, { fly });
  unseen = fly;
  showControls();
  if (!fly) return;
  await map.viewer.arrival();
  await new Promise((resolve) => setTimeout(resolve, GLANCE_MILLISECONDS));
  if (selection === chosen) unseen = false;
  showControls();
}

function showNext() {
  const before = queues.name;
  const polygon = queues.next();
  if (queues.name !== before) byId("status").append(` “${before}” has nothing waiting, so on to “${queues.name}”.`);
  show(new Selection(polygon === undefined ? [] : [polygon], findings, "queued"), { fly: polygon !== undefined });
  showState();
}

function pick(chosen) {
  const open = [...new Set(chosen)].filter((polygon) => findings.columns.open[polygon]);
  show(new Selection(chosen.length > 1 ? open : chosen, findings, "picked"));
}

/** The polygons that a Shift-click or a box adds to. */
function picked() {
  return selection.stage === "decided" ? [] : selection.polygons;
}

function onClick(polygon, adding) {
  if (polygon === null) return;
  if (!adding) pick([polygon]);
  else if (picked().includes(polygon)) pick(picked().filter((other) => other !== polygon));
  else pick([...picked(), polygon]);
}

function showState() {
  const { counts, training, failure, depth, offPage } = server.state;
  for (const [origin, count] of Object.entries(counts)) {
    byId(origin).textContent = whole(count);
    byId(origin).parentElement.hidden = !count && origin !== "reviewed";
  }
  queues.update(server.state.queues);
  byId("undo").disabled = !depth;
  byId("training").textContent = training && link === "up" ? "Retraining…" : "";
  byId("all-done").hidden = queues.waiting > 0;
  byId("off-page").hidden = !offPage;
  if (failure) say(failure, "problem");
}

function showControls() {
  byId("answers").ariaBusy = sending || unseen;
  for (const fieldset of document.querySelectorAll(".needs-server")) fieldset.disabled = link !== "up";
}

function say(message, className = "") {
  Object.assign(byId("status"), { textContent: message, className });
}

// Talking to the server

async function exchange(action, body) {
  try {
    if (await server.exchange(action, body)) {
      map.recolour();
      classList.show(findings.classes);
    }
    if (link === "down") reconnect();
    showState();
    return true;
  } catch (error) {
    if (link === "closed") return false;
    if (error instanceof Disconnection) link = "down";
    say(error.message, "problem");
    return false;
  } finally {
    showControls();
  }
}

/** An answer may have been recorded just as the line went, so the card is made to tell the truth of it. */
function reconnect() {
  link = "up";
  say("Connected again. The card shows what is recorded.");
  show(new Selection(selection.polygons, findings, selection.stage));
}

/** Send a change, then go on. Keys pressed meanwhile are dropped. */
async function act(action, body, then) {
  if (sending || link !== "up") return;
  sending = true;
  showControls();
  if (await exchange(action, body)) then();
  sending = false;
  showControls();
}

async function poll() {
  if (link === "closed") return;
  if ((await exchange("changes")) && selection.stage === "queued" && !selection.polygons.length) showNext();
  setTimeout(poll, POLL_MILLISECONDS);
}

// What the person can do

function decide(name, isNew = false) {
  const decided = selection;
  if (unseen || !decided.isOpen) return;
  act("decide", { polygons: decided.polygons, name, isNew }, () => {
    answered.set(server.state.depth, decided);
    say(`Recorded ${findings.classes[findings.columns.given[decided.polygons[0]]].name} for ${view.nameOf(decided)}.`);
    classList.clearName();
    byId("map").focus();
    if (selection !== decided) return;
    if (decided.stage === "queued") showNext();
    else show(new Selection(decided.polygons, findings, "decided"));
  });
}

function rename(old, name) {
  act("rename", { old, name }, () => {
    answered.set(server.state.depth, selection);
    say(`${old} is now ${name}.`);
    show(new Selection(selection.polygons, findings, selection.stage));
  });
}

function undo() {
  const { depth, last } = server.state;
  act("undo", {}, () => {
    const restored = answered.get(depth) ?? new Selection(last, findings, "picked");
    const inView = new Set(map.shapes.within(map.viewer.camera.box));
    say("Undone.");
    show(restored, { fly: restored.stage === "queued" || !restored.polygons.every((polygon) => inView.has(polygon)) });
  });
}

function skip() {
  if (selection.stage !== "queued") return showNext();
  const skipped = selection;
  act("skip", { polygon: skipped.polygons[0] }, () => {
    say(`Moved ${view.nameOf(skipped)} to the back of the queue.`);
    showNext();
  });
}

function write(action, message) {
  if (!sending) say("Working…");
  act(action, {}, () => {
    if (action === "finish") link = "closed";
    say(message(server.state));
  });
}

byId("accept").onclick = byId("keep").onclick = ({ currentTarget }) => decide(currentTarget.value);
byId("onward").onclick = showNext;
byId("skip").onclick = skip;
byId("undo").onclick = undo;
byId("like").onclick = () => pick(view.likeOnes(selection.polygons[0]));
byId("many").onclick = () => (byId("many").ariaPressed = byId("many").ariaPressed !== "true");
byId("save").onclick = () => write("save", ({ out }) => `Wrote ${out}.`);
byId("save-model").onclick = () => write("model", ({ model }) => `Wrote the model ${model}.`);
byId("finish").onclick = () => write("finish", ({ out }) => `Wrote ${out}. You can close this page.`);

// However slow a double click is, its second half is no new answer.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.closest("#accept, #keep, #onward, #classes")) event.stopPropagation();
  },
  { capture: true },
);

listenForKeys(classList, (digits) => finder.begin(digits));
classList.show(findings.classes);
byId("legend").open = false; // the list of classes has their colours
if (finder.linked === null || finder.linked === queues.next()) showNext();
else visit(finder.linked);
if (selection.shared("predicted") >= 0) revealCard();
poll();
