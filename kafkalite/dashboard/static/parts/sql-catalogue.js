// A SQL server's streams, tables and running queries.

import { link } from "../address.js";
import { h } from "../dom.js";
import { ask } from "./dialog.js";
import { empty, panel, table, wrapped } from "./widgets.js";

const TONES = { RUNNING: "good", PAUSED: "", ERROR: "bad", UNRESPONSIVE: "bad" };

const quoted = (name) => `\`${name.replaceAll("`", "``")}\``;

/** `catalogue` may have a `problem` instead. `run(text)` runs a statement. */
export function sourcesPanel(catalogue, run) {
  const rows = (sources, kind) =>
    sources.map(({ name, topic, valueFormat, isWindowed }) => [
      h("button.link", { onclick: () => run(`DESCRIBE ${quoted(name)};`) }, wrapped(name)),
      isWindowed ? `Windowed ${kind.toLowerCase()}` : kind,
      valueFormat,
      h("a", { href: link("topic", topic) }, wrapped(topic)),
    ]);
  const { streams, tables } = catalogue;
  const sources = streams && [...rows(streams, "Stream"), ...rows(tables, "Table")];
  const headings = ["Name", "Kind", "Format", "Topic"];
  const none = empty("No streams or tables", "CREATE STREAM makes one from a topic.");
  return panel("Streams and tables", null, listed(headings, sources, none));
}

export function queriesPanel(app, catalogue, run) {
  const mayChange = app.summary.access === "write";
  function terminate(id) {
    const warning = h("p", "It stops for good. What it has written stays.");
    ask(`Terminate ${id}`, "Terminate", warning, () => void run(`TERMINATE ${quoted(id)};`));
  }
  const row = (query) => [
    h("button.link", { onclick: () => run(`EXPLAIN ${quoted(query.id)};`) }, wrapped(query.id)),
    states(query),
    query.queryType === "PUSH" ? "Push" : "Persistent",
    h("pre", query.queryString),
    mayChange ? h("button.kill", { onclick: () => terminate(query.id) }, "Terminate") : null,
  ];
  const none = empty("No queries", "CREATE STREAM or TABLE … AS SELECT starts one.");
  const headings = ["Query", "State", "Kind", "Statement", ""];
  return panel("Queries", null, listed(headings, catalogue.queries?.map(row), none));
}

function listed(headings, rows, none) {
  if (!rows) return empty("Not known", "");
  return rows.length ? table(headings, rows) : none;
}

/** Each server has a state of its own for a query. */
function states({ state, statusCount }) {
  const counts = Object.entries(statusCount ?? { [state ?? "UNKNOWN"]: 1 }).filter(([, n]) => n);
  return counts.map(([name, servers]) => {
    const where = counts.length > 1 ? ` on ${servers}` : "";
    const label = name[0] + name.slice(1).toLowerCase() + where;
    return h("span.pill.dot", { class: TONES[name] ?? "warn" }, label);
  });
}
