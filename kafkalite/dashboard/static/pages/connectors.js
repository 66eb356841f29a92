import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import {
  empty,
  filterBox,
  noMatch,
  notConnected,
  pager,
  panel,
  table,
  wrapped,
} from "../parts/widgets.js";
import { lagOf, verdictPill } from "./applications.js";

export const noWorker = () => notConnected("Connect worker", "connect", "connect-url");

/** Once the worker is silent, its last answer is no longer how things are. */
export const notKnown = () => empty("Not known", "The Connect worker has not said.");

export function connectorsPage(app) {
  const selection = kept({ filter: "", page: 0, size: 30 });
  let connectors;

  async function load() {
    if (!app.summary.has_connect) return;
    connectors = await get("connectors", selection).catch((error) => {
      connectors = null;
      throw error;
    });
  }

  function body() {
    const headings = ["Connector", "Type", "State", "Tasks running#", "Lag#"];
    if (!connectors) return notKnown();
    if (connectors.total) return table(headings, connectors.rows.map(connectorRow));
    if (selection.filter.trim()) return noMatch("connector", selection.filter);
    return empty("No connectors", ["Make one with ", h("code", "kl-connect create FILE"), "."]);
  }

  function view() {
    if (!app.summary.has_connect) return panel("Connectors", null, noWorker());
    const filter = filterBox(app, selection, "Filter connectors");
    return panel("Connectors", filter, body(), connectors && pager(app, selection, connectors));
  }

  return { load, view, intervalMs: 1000 };
}

function connectorRow(connector) {
  const { name, type, verdict, running, task_count: tasks } = connector;
  return [
    h("a", { href: link("connector", name) }, wrapped(name)),
    [type, h("small.line", connector.class.split(".").at(-1))],
    [verdictPill(verdict), verdict.explanation && h("small.line.cause", verdict.explanation)],
    running == null ? "–" : `${number(running)} of ${number(tasks)}`,
    lagOf(connector),
  ];
}
