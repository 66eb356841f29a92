// One run of a script: what the server has said of each statement so far.

import { stream } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { problem } from "./widgets.js";

const MAX_ROWS = 500;
const MAX_STATEMENTS_SHOWN = 20;
const EXCERPT = 60; // characters on each side of a mistake

/** It goes on until it ends, is stopped, or the viewer leaves the page. */
export function startRun(app, text, fromStart) {
  const stopping = new AbortController();
  const run = { text, statements: [], hidden: 0, isRunning: true, stop: () => stopping.abort() };
  const signal = AbortSignal.any([app.signal, stopping.signal]);

  async function follow() {
    try {
      await stream("sql", { text, from_start: fromStart }, signal, (events) => {
        for (const event of events) apply(run, event);
        app.draw();
      });
      run.end ??= { type: "failure", message: "The answer was cut off." };
    } catch (error) {
      run.end ??= { type: signal.aborted ? "stopped" : "failure", message: error.message };
    }
    run.isRunning = false;
    app.draw();
    app.refresh();
  }

  follow();
  return run;
}

function apply(run, event) {
  const last = run.statements.at(-1);
  if (event.type === "begin") {
    run.statements.push({ ...event, parts: [], rows: [], total: 0 });
    run.hidden += run.statements.splice(0, run.statements.length - MAX_STATEMENTS_SHOWN).length;
  } else if (event.type === "columns") last.columns = event;
  else if (event.type === "rows") {
    const first = event.total - event.rows.length;
    const rows = event.rows.map((row, at) => ({ ...row, key: first + at }));
    last.rows = [...last.rows, ...rows].slice(-MAX_ROWS);
    last.total = event.total;
  } else if (event.type === "done" || event.type === "failure") run.end = event;
  else last.parts.push(event);
}

/** `goTo(line, column)` moves the editor's cursor. It is null if the editor has other text. */
export function runView(run, goTo) {
  const { statements, hidden, isRunning, end } = run;
  const last = statements.at(-1);
  const left = end && end.type !== "done" && last?.left;
  return h(
    ".run",
    hidden > 0 && h("p.note", `${count(hidden, "earlier statement")} ran.`),
    statements.map((each) => statement(each, each === last ? (end?.type ?? "running") : "done")),
    end?.type === "failure" && failure(end, run.text, goTo),
    end?.type === "stopped" && !last?.columns && !last?.is_endless &&
      h("p.note", "Stopped. What had already reached the server may still take effect."),
    left > 0 && h("p.note", `Not run: ${count(left, "more statement")}.`),
    isRunning && !last && h("p.note", "Starting…"),
  );
}

function statement({ text, parts, columns, rows, total, is_endless: isEndless }, state) {
  const hasRows = columns || total > 0 || isEndless;
  const head = columns?.names.map((name, at) => h("th", name, h("small.line", columns.types[at])));
  return h(
    ".statement",
    h("pre", text),
    hasRows && h("p.note", progress(rows.length, total, isEndless, state)),
    !hasRows && !parts.length && state === "running" && h("p.note", "Waiting…"),
    parts.map((part) => (part.type === "note" ? h("p.note", part.text) : listing(part))),
    (head || total > 0) && grid("Rows", head, (isEndless ? rows.toReversed() : rows).map(queryRow)),
  );
}

function progress(shown, total, isEndless, state) {
  const pill = {
    running: h("span.pill.dot.good", isEndless ? "Live" : "Reading"),
    stopped: h("span.pill.dot", "Stopped"),
    failure: h("span.pill.dot.bad", "Cut short"),
  }[state];
  if (!total) return [pill, state === "done" ? "No rows" : " No rows so far"];
  const which = shown < total ? `The latest ${number(shown)} of ` : "";
  return [pill, ` ${which}${count(total, "row")}${isEndless ? ", newest first" : ""}`];
}

const cell = (text) => h("td", text == null ? h("i", "null") : h("pre", text));

/** A row that a table has lost has only its key. */
function queryRow({ key, cells, is_deleted: isDeleted }) {
  const shown = (text) => (isDeleted && text == null ? h("td", h("i", "deleted")) : cell(text));
  return h("tr", { key, class: isDeleted && "deleted" }, cells.map(shown));
}

/** It scrolls both ways, so the keyboard must be able to reach it. */
const grid = (label, head, rows) =>
  h(
    ".scroll.wide.grid",
    { tabindex: 0, role: "region", "aria-label": label },
    h("table", head && h("thead", h("tr", head)), h("tbody", rows)),
  );

function listing({ title, columns, rows, total }) {
  const head = columns.length ? columns.map((name) => h("th", name)) : null;
  const cut = rows.length < total && `The first ${number(rows.length)} of ${number(total)}`;
  const note = total ? cut : "None";
  return [
    title && h("h3", title),
    note && h("p.note", note),
    total > 0 && grid(title || "Result", head, rows.map((row) => h("tr", row.map(cell)))),
  ];
}

function failure({ message, line, column }, text, goTo) {
  if (!line) return problem(message);
  const characters = [...(text.split("\n")[line - 1] ?? "")];
  const before = characters.slice(Math.max(column - 1 - EXCERPT, 0), column - 1).join("");
  const after = characters.slice(column - 1, column - 1 + EXCERPT).join("");
  const [word] = after.match(/^(?:[\p{L}\p{N}_]+|.|)/u);
  return h(
    ".mistake",
    problem(`Line ${line}, column ${column}: ${message}`),
    h("pre", before, h("mark", word || " "), after.slice(word.length)),
    goTo && h("button", { onclick: () => goTo(line, column) }, "Go to it"),
  );
}
