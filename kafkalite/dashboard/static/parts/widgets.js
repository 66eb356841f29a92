// Small pieces that several pages use.

import { h } from "../dom.js";
import { number } from "../format.js";

const HUES = [266, 195, 325, 232, 295, 165];

/** Each broker keeps one colour everywhere. None is red or amber, which mean trouble. */
export const hue = (broker) => ({ "--hue": HUES.at((broker - 1) % HUES.length) });

export const chip = (broker) => h("span.chip", hue(broker), broker);

export const panel = (title, tools, ...body) =>
  h("section.panel", h("header", h("h2", title), h(".tools", tools)), body);

export const empty = (title, advice) => h(".empty", h("strong", title), h("p", advice));

/** It is read out when it appears. Without a message, it takes no room. */
export const problem = (message) => h("p.problem", { role: "alert", hidden: !message }, message);

/** A heading that ends in # is that of a column of numbers. */
export function table(headings, rows) {
  const heading = (text) => h("th", { class: text.endsWith("#") && "num" }, text.replace("#", ""));
  return h(".scroll", h("table", h("thead", h("tr", headings.map(heading))), h("tbody", rows)));
}

export function filterBox(app, selection, label) {
  function oninput(event) {
    Object.assign(selection, { filter: event.target.value, page: 0 });
    app.refresh();
  }
  return h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

export function pager(app, selection, { first, rows, total }) {
  if (rows.length === total) return null;
  const last = first + rows.length;
  const turn = (step) => () => {
    selection.page = first / selection.size + step;
    app.refresh();
  };
  return h(
    "footer",
    h("span", `${number(first + 1)}–${number(last)} of ${number(total)}`),
    h("button", { disabled: !first, onclick: turn(-1) }, "Previous"),
    h("button", { disabled: last === total, onclick: turn(1) }, "Next"),
  );
}

export const changeButton = (app, label, onclick) =>
  app.summary.access === "write" && h("button.primary", { onclick }, label);
