import { kept } from "../address.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { brokerCard } from "../parts/brokers.js";
import { ask, field, numberOrNull } from "../parts/dialog.js";
import { eventList } from "../parts/events.js";
import { throughput, verdict } from "../parts/health.js";
import { legend, partitionTable } from "../parts/partitions.js";
import {
  changeButton,
  filterBox,
  noMatch,
  nothing,
  pager,
  panel,
  toggle,
} from "../parts/widgets.js";

export function clusterPage(app) {
  const selection = kept({ filter: "", troubled: false, internal: false, page: 0, size: 30 });
  let partitions, events;

  async function load() {
    [partitions, events] = await Promise.all([
      get("partitions", selection),
      get("events", { size: 9 }),
    ]);
  }

  function partitionList() {
    const { filter, troubled } = selection;
    if (partitions.total) return [partitionTable(app.summary.brokers, partitions.rows), legend()];
    if (filter.trim()) return noMatch(troubled ? "partition in trouble" : "partition", filter);
    if (troubled) return nothing(app, "No partition is in trouble", "");
    return nothing(app, "No topics yet", "Create one, and its replicas will appear here.");
  }

  function partitionPanel() {
    const { troubled, internal } = selection;
    const tools = [
      filterBox(app, selection, "Filter topics"),
      toggle(app, selection, "In trouble", troubled, { troubled: !troubled }),
      toggle(app, selection, "Internal", internal, { internal: !internal }),
      changeButton(app, "New topic", createTopic),
    ];
    return panel("Partitions", tools, partitionList(), pager(app, selection, partitions));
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
  ask("New topic", "Create", fields, ({ name, partitions, copies }, signal) => {
    const sizes = { partitions: numberOrNull(partitions), replication_factor: numberOrNull(copies) };
    return post("create-topic", { name: name.trim(), ...sizes }, signal);
  });
}
