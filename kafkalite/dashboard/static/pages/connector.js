import { kept, link } from "../address.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { toast } from "../parts/dialog.js";
import { empty, pager, panel, table, wrapped } from "../parts/widgets.js";
import { lagOf, verdictPill } from "./applications.js";
import { noWorker, notKnown } from "./connectors.js";
import { totalLag } from "./groups.js";

export function connectorPage(app, name) {
  const selection = kept({ page: 0, size: 30 });
  let connector; // null if there is none, and undefined if that is not known

  async function load() {
    if (!app.summary.has_connect) return;
    connector = await get("connector", { ...selection, name }).catch((error) => {
      connector = undefined;
      throw error;
    });
  }

  function button(label) {
    async function onclick() {
      try {
        toast(await post("connector-action", { name, action: label.toLowerCase() }));
      } catch (error) {
        toast(error.message, "bad");
      }
      app.refresh();
    }
    return app.summary.access === "write" && h("button", { onclick }, label);
  }

  function view() {
    const title = h("h1", wrapped(name));
    if (!app.summary.has_connect) return [h(".title", title), noWorker()];
    if (connector === undefined) return [h(".title", title), notKnown()];
    if (!connector) return [h(".title", title), empty("There is no such connector", "")];
    const { type, verdict, group, tasks, settings } = connector;
    const lag = group && [" · ", h("a", { href: link("group", group.name) }, `lag ${lagOf(connector)}`)];
    const buttons = [button(connector.is_paused ? "Resume" : "Pause"), button("Restart")];
    const taskTable = table(["Task", "State", "Lag#", "Worker", "Figures"], tasks.rows.map(taskRow));
    const settingRows = settings.map(([key, value]) => [wrapped(key), h("span.mono.value", value)]);
    return [
      h(".title", title, verdictPill(verdict), h("p", type, lag)),
      verdict.explanation && h("p.notice.value", { class: verdict.tone || "info" }, verdict.explanation),
      panel(
        "Tasks",
        buttons,
        tasks.total ? taskTable : empty("No tasks", ""),
        pager(app, selection, tasks),
      ),
      trace("The connector’s error", connector),
      tasks.rows.map((task) => trace(`Task ${task.id}’s error`, task)),
      topics(connector),
      panel("Settings", null, table(["Setting", "Value"], settingRows)),
    ];
  }

  return { load, view, intervalMs: 1000 };
}

const trace = (title, part) => Boolean(part.trace) && panel(title, null, h("pre.code", part.trace));

function topics({ type, topics: used, dead_letters: deadLetters }) {
  const rows = used.map((topic) => [topic, type === "sink" ? "Read" : "Written"]);
  if (deadLetters) rows.push([deadLetters, "Dead letters"]);
  const row = ([topic, use]) => [h("a", { href: link("topic", topic) }, wrapped(topic)), use];
  return rows.length > 0 && panel("Topics", null, table(["Topic", "Use"], rows.map(row)));
}

function taskRow({ id, verdict, lag, worker, figures }) {
  const lines = Object.entries(figures).map(([name, value]) =>
    h(".value", `${name.replaceAll("_", " ")}: ${typeof value === "number" ? number(value) : value}`),
  );
  return [
    `Task ${id}`,
    verdictPill(verdict),
    lag ? totalLag(lag) : "–",
    worker && h("span.mono", worker),
    lines.length ? h("small", lines) : null,
  ];
}
