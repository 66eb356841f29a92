import { get, post } from "../api.js";
import { h } from "../dom.js";
import { brokerCard } from "../parts/brokers.js";
import { ask, field, numberOrNull } from "../parts/dialog.js";
import { eventList } from "../parts/events.js";
import { throughput, verdict } from "../parts/health.js";
import { legend, partitionTable } from "../parts/partitions.js";
import { changeButton, empty, filterBox, pager, panel } from "../parts/widgets.js";

export function clusterPage(app) {
  const selection = { filter: "", troubled: false, internal: false, page: 0, size: 30 };
  let partitions, events;

  async function load() {
    [partitions, events] = await Promise.all([
      get("partitions", selection),
      get("events", { size: 9 }),
    ]);
  }

  function toggle(name, label) {
    function onclick() {
      Object.assign(selection, { [name]: !selection[name], page: 0 });
      app.refresh();
    }
    return h("button.toggle", { "aria-pressed": String(selection[name]), onclick }, label);
  }

  function partitionPanel() {
    const tools = [
      filterBox(app, selection, "Filter topics"),
      toggle("troubled", "In trouble"),
      toggle("internal", "Internal"),
      changeButton(app, "New topic", createTopic),
    ];
    let body = [partitionTable(app.summary.brokers, partitions.rows), legend()];
    if (!partitions.total) {
      body =
        selection.filter || selection.troubled
          ? empty("No partition matches", "")
          : empty("No topics yet", "Create one, and its replicas will appear here.");
    }
    return panel("Partitions", tools, body, pager(app, selection, partitions));
  }

  function view() {
    const { summary } = app;
    return [
      verdict(summary),
      h(
        ".columns",
        h(
          ".brokers",
          summary.brokers.map((each) => brokerCard(app, each)),
        ),
        throughput(summary),
      ),
      h(
        ".columns.top",
        partitionPanel(),
        panel("Timeline", h("a", { href: "#/timeline" }, "All events"), eventList(events)),
      ),
    ];
  }

  return { load, view };
}

function createTopic() {
  const amount = (name) =>
    h("input", { name, type: "number", min: 1, placeholder: "broker’s default" });
  const fields = [
    field("Name", h("input", { name: "name", required: true, autocomplete: "off" })),
    h(
      ".pair",
      field("Partitions", amount("partitions")),
      field("Replication factor", amount("copies")),
    ),
  ];
  ask("New topic", "Create", fields, ({ name, partitions, copies }) =>
    post("create-topic", {
      name,
      partitions: numberOrNull(partitions),
      replication_factor: numberOrNull(copies),
    }),
  );
}
