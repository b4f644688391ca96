// Elements are built from nodes and strings, never from markup, so that a label can only ever be text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);

export function swatch(colour) {
  const made = span("swatch");
  made.style.background = colour;
  return made;
}

/** A class or a legend entry: its colour, then its name. */
export const chip = ({ name, colour }) =>
  element("span", { className: "chip", title: name }, swatch(colour), span("name", name));

export const whole = (number) => number.toLocaleString("en");

/** Never rounds up to certainty, or down to impossibility. */
export function percent(share) {
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(1)}%`;
}
