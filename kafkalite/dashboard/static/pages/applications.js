import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { filterBox, noMatch, nothing, pager, panel, table, wrapped } from "../parts/widgets.js";
import { totalLag } from "./groups.js";

export const verdictPill = ({ tone, headline }) => h("span.pill.dot", { class: tone }, headline);

/** An application's lag is that of the group with its name. */
export const lagOf = ({ group }) => (group ? totalLag(group) : "–");

export function applicationsPage(app) {
  const selection = kept({ filter: "", page: 0, size: 15 });
  let applications;

  async function load() {
    applications = await get("applications", selection);
  }

  function body() {
    const headings = ["Application", "State", "Lag#", "Workers#", "Tasks running#"];
    if (applications.total) return table(headings, applications.rows.map(applicationRow));
    if (selection.filter.trim() && app.summary.is_current) {
      return noMatch("application", selection.filter);
    }
    const advice = ["Start one with ", h("code", "kl-streams run module:app"), "."];
    return nothing(app, "No applications", advice);
  }

  function view() {
    const filter = filterBox(app, selection, "Filter applications");
    return panel("Stream processing", filter, body(), pager(app, selection, applications));
  }

  return { load, view, intervalMs: 2000 };
}

function applicationRow(application) {
  const { name, verdict, worker_count: workers, running, task_count: tasks } = application;
  return [
    h("a", { href: link("application", name) }, wrapped(name)),
    verdictPill(verdict),
    lagOf(application),
    number(workers),
    running == null ? "–" : `${number(running)} of ${number(tasks)}`,
  ];
}
