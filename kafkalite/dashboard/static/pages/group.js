import { link } from "../address.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { ask, field, numberOrNull, select, timeOrNull } from "../parts/dialog.js";
import { changeButton, empty, pager, panel, table } from "../parts/widgets.js";
import { statePill } from "./groups.js";

const TARGETS = [
  ["earliest", "The earliest record"],
  ["latest", "The end"],
  ["offset", "An offset"],
  ["time", "A time"],
];

export function groupPage(app, name) {
  const selection = { name, page: 0, size: 30 };
  let group;

  async function load() {
    group = await get("group", selection);
  }

  function resetOffsets() {
    const fields = [
      field(
        "Topic",
        select(
          { name: "topic", required: true },
          group.topics.map((each) => [each, each]),
        ),
      ),
      field("Reset to", select({ name: "to" }, TARGETS)),
      h(".for-offset", field("Offset", h("input", { name: "offset", type: "number", min: 0 }))),
      h(".for-time", field("Time", h("input", { name: "time", type: "datetime-local", step: 1 }))),
    ];
    ask(`Reset the offsets of ${name}`, "Reset", fields, ({ topic, to, offset, time }) => {
      const at = to === "time" ? timeOrNull(time) : numberOrNull(offset);
      return post("reset-offsets", { group: name, topic, to, at });
    });
  }

  function view() {
    if (!group) return [h(".title", h("h1", name)), empty("There is no such group", "")];
    const { members, offsets } = group;
    const facts = [
      `lag ${number(group.lag)}`,
      count(members.length, "member"),
      `coordinated by broker ${group.coordinator}`,
    ];
    if (group.assignor) facts.push(`${group.assignor} assignor`);
    const worst = Math.max(1, ...offsets.rows.map((row) => row.lag ?? 0));
    return [
      h(
        ".title",
        h("h1", name),
        statePill(group.state),
        h("p", facts.join(" · ")),
        changeButton(app, "Reset offsets", resetOffsets),
      ),
      panel(
        "Offsets",
        null,
        table(
          ["Partition", "Member", "Committed#", "High watermark#", "Lag#", ""],
          offsets.rows.map((row) => offsetRow(row, worst)),
        ),
        pager(app, selection, offsets),
      ),
      panel(
        "Members",
        null,
        members.length
          ? table(["Member", "Client", "Host", "Partitions#"], members.map(memberRow))
          : empty("No members", ""),
      ),
    ];
  }

  return { load, view };
}

function offsetRow({ topic, partition, owner, committed, end, lag }, worst) {
  return h(
    "tr",
    h("th.name", h("a", { href: link("topic", topic) }, `${topic}-${partition}`)),
    h("td.name.mono", owner ?? "–"),
    [committed, end, lag].map((value) => h("td.num", number(value))),
    h("td", h(".lag", { "--fill": (lag ?? 0) / worst })),
  );
}

function memberRow({ id, client_id: client, host, partitions }) {
  return h(
    "tr",
    h("td.name.mono", id),
    h("td.name", client),
    h("td.mono", host),
    h("td.num", number(partitions)),
  );
}
