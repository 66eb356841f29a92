import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { count, moment, number } from "../format.js";
import { topology } from "../parts/topology.js";
import { nothing, pager, panel, table, wrapped } from "../parts/widgets.js";
import { lagOf, verdictPill } from "./applications.js";

const STATES = {
  running: ["good", "Running"],
  starting: ["warn", "Starting"],
  rebalancing: ["warn", "Rebalancing"],
  restoring: ["warn", "Restoring"],
  stopped: ["", "Stopped"],
  failed: ["bad", "Failed"],
  lost: ["bad", "Lost"],
  silent: ["bad", "Not reporting"],
  unknown: ["bad", "Unknown"],
  unassigned: ["", "No worker"],
};
const COUNTERS = ["late", "skipped", "dropped"];
const WORKER_COLUMNS = ["Worker", "State", "Tasks#", "Standbys#", "Commits#", "Aborts#", "Seen"];
const TASK_COLUMNS = ["Task", "State", "Lag#", "Processed#", "Worker", "Standbys"];

const statePill = (state) => verdictPill({ tone: STATES[state][0], headline: STATES[state][1] });

export function applicationPage(app, name) {
  const selection = kept({ page: 0, size: 30 });
  let application;

  async function load() {
    application = await get("application", { ...selection, name });
  }

  function view() {
    const title = h("h1", wrapped(name));
    if (!application) return [h(".title", title), nothing(app, "There is no such application", "")];
    const { verdict, group, workers } = application;
    const lag = `lag ${lagOf(application)}`;
    const facts = [group ? h("a", { href: link("group", name) }, lag) : lag];
    if (workers) facts.push(` · ${count(workers.length, "worker")}`);
    return [
      h(".title", title, verdictPill(verdict), h("p", facts)),
      verdict.explanation && h("p.notice", { class: verdict.tone || "info" }, verdict.explanation),
      workers && details(application),
    ];
  }

  function details({ workers, departed, tasks, topology: graph }) {
    const taskTable = table(TASK_COLUMNS, tasks.rows.map(taskRow));
    return [
      workers.length > 0 && panel("Workers", null, table(WORKER_COLUMNS, workers.map(workerRow))),
      panel("Tasks", null, taskTable, pager(app, selection, tasks)),
      panel("Topology", null, topology(graph)),
      departed.length > 0 &&
        panel(
          "Workers that have gone",
          null,
          table(["Worker", "How", "Seen", "Error"], departed.map(departedRow)),
        ),
    ];
  }

  return { load, view, intervalMs: 1000 };
}

const lastReport = ({ updated }) => h("time", moment(updated).slice(0, -4));

function workerRow(worker) {
  const { id, endpoint, state, is_silent: isSilent } = worker;
  const figures = [worker.active, worker.standby, worker.commits, worker.aborts];
  return [
    [h("span.mono", id), endpoint && h("small.line", endpoint)],
    statePill(isSilent ? "silent" : state),
    ...figures.map((figure) => number(isSilent ? null : figure)),
    lastReport(worker),
  ];
}

function departedRow(worker) {
  const { id, state, error } = worker;
  const how = state === "stopped" || state === "failed" ? state : "lost";
  return [h("span.mono", id), statePill(how), lastReport(worker), error];
}

function taskRow({ subtopology, partition, state, active, standbys }) {
  const status = active?.status;
  const counters = status?.counters ?? {};
  const place = partition == null ? "global" : `partition ${partition}`;
  const others = COUNTERS.filter((name) => counters[name]);
  return [
    [wrapped(subtopology), h("small.line", place)],
    [statePill(state), state === "restoring" && progress(status)],
    number(status?.lag),
    [
      number(status && (counters.processed ?? 0)),
      others.map((name) => h("small.line", `${number(counters[name])} ${name}`)),
    ],
    active && h("span.mono", active.worker),
    standbys.length ? standbys.map(standby) : null,
  ];
}

function progress({ restored, to_restore: left }) {
  if (left == null) return h("small", `${number(restored)} of an unknown number`);
  const total = restored + left;
  const bar = h("progress", { value: restored, max: total || 1, "aria-label": "Restored" });
  return h("small", bar, `${number(restored)} of ${number(total)} offsets`);
}

function standby({ worker, status }) {
  const left = status?.to_restore;
  const note = left == null ? "position unknown" : left ? `${number(left)} behind` : "caught up";
  return h("", h("span.mono", worker), h("small.line", note));
}
