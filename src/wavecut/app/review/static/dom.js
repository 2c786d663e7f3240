// Small helpers for the document. Users' text only ever becomes a property, and never markup.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function swatch(color) {
  const element = make("span", { className: "swatch" });
  element.style.background = `rgb(${color})`;
  return element;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A test of whether any of its arguments differs from that of the call before.
export function changeDetector() {
  let last = [];
  return (...values) => {
    const differs = values.length !== last.length || values.some((value, index) => value !== last[index]);
    last = values;
    return differs;
  };
}
