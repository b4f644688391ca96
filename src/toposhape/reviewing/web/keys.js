import { byId, isTyping } from "../../reports/web/dom.js";
import { showPane } from "../../reports/web/panes.js";

const COMMAND_KEYS = { enter: ["accept", "onward"], k: ["keep"], s: ["skip"], u: ["undo"], "*": ["like"] };
const DIGIT_MILLISECONDS = 320;

/** Each key presses the button that shows it. Digits in quick succession are an id, and go to `onNumber`. */
export function listenForKeys(classList, onNumber) {
  let held = null;

  function take() {
    const taken = held;
    clearTimeout(held?.timer);
    held = null;
    return taken;
  }

  /** Also before any other key or click, which could put another polygon under the digit. */
  const release = () => take()?.button?.click();

  /** A digit is held back for a moment, to see whether another follows. */
  function pressDigit(digit) {
    if (held) return onNumber(take().digit + digit);
    const button = byId("answers").ariaBusy === "true" ? null : classList.buttonFor(digit);
    held = { digit, button, timer: setTimeout(release, DIGIT_MILLISECONDS) };
  }

  document.addEventListener("pointerdown", release, { capture: true });
  document.addEventListener("keydown", ({ key }) => /^(\d|Shift)$/.test(key) || release(), { capture: true });
  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (isTyping(event) || event.repeat || event.altKey) return;
    if (key === "enter" && event.target.closest("button, summary")) return;
    const command = COMMAND_KEYS[key]?.map(byId).find(({ hidden }) => !hidden);
    const button = command ?? classList.buttonFor(key);
    if (event.ctrlKey || event.metaKey) {
      if (key === "z") byId("undo").click();
      return;
    }
    if (/^\d$/.test(key)) pressDigit(key);
    else if (button) button.click();
    else if (key === "n") {
      showPane("classes");
      byId("name").focus();
    } else return;
    event.preventDefault();
  };

  // A control gives up the focus once it is used, or the next Enter would work it again instead of accepting.
  let usesPointer = false;
  byId("theme").onpointerdown = byId("theme").onkeydown = ({ type }) => {
    usesPointer = type === "pointerdown";
  };
  byId("theme").addEventListener("change", () => usesPointer && byId("map").focus());
  document.addEventListener("click", ({ detail, target }) => {
    if (detail && target.closest("button, summary")) byId("map").focus();
  });
}
