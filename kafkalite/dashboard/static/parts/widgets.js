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

export const noMatch = (noun, filter) =>
  empty("No match", `No ${noun} has “${filter.trim()}” in its name.`);

/** An empty list means "there are none" only if a broker has said so. */
export const nothing = (app, title, advice) =>
  app.summary.is_current ? empty(title, advice) : empty("Not known", "No broker is answering.");

/** For a page that needs a server which the dashboard has not been told of. */
export const notConnected = (server, service, flag) =>
  empty(`The dashboard knows no ${server}`, [
    ["Start one with ", h("code", `kl-cluster up --with ${service}`)],
    [", or give its address to ", h("code", `kl-ui --${flag}`), "."],
  ]);

/** It is read out when it appears. Without a message, it takes no room. */
export const problem = (message) => h("p.problem", { role: "alert", hidden: !message }, message);

/** Names often differ only at the end, so a long one is wrapped, if possible after a separator. */
export const wrapped = (name) =>
  name.split(/(?<=[._/])/).flatMap((part, index) => (index ? [h("wbr"), part] : part));

/**
 * Each row is a list of cells, the first of which names it. A heading that ends in # is that of a
 * column of numbers. On a phone, a row becomes a card in which each cell has its heading.
 */
export function table(headings, rows) {
  const columns = headings.map((text) => ({
    "data-label": text.replace("#", ""),
    class: text.endsWith("#") && "num",
  }));
  const head = columns.map((column) => h("th", column, column["data-label"]));
  const row = (cells) => cells.map((cell, index) => h(index ? "td" : "th", columns[index], cell));
  const body = rows.map((cells) => h("tr", row(cells)));
  return h(".scroll", h("table.cards", h("thead", h("tr", head)), h("tbody", body)));
}

/** Changes what a page has asked for, which starts it again from its first rows. */
function choose(app, selection, changes) {
  Object.assign(selection, changes, "page" in selection && { page: 0 });
  app.draw();
  app.refresh();
}

export const filterBox = (app, selection, label) =>
  h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    autocapitalize: "off",
    value: selection.filter,
    oninput: (event) => choose(app, selection, { filter: event.target.value }),
  });

export const toggle = (app, selection, label, isOn, changes) =>
  h(
    "button.toggle",
    { "aria-pressed": String(isOn), onclick: () => choose(app, selection, changes) },
    label,
  );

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
