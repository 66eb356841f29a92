import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { atMost, count, number } from "../format.js";
import { askReset } from "../parts/reset.js";
import { changeButton, empty, pager, panel, table, wrapped } from "../parts/widgets.js";
import { UNLISTED, statePill, totalLag } from "./groups.js";

export function groupPage(app, name) {
  const selection = kept({ page: 0, size: 30 });
  let group;

  async function load() {
    group = await get("group", { ...selection, name });
  }

  function view() {
    if (!group) {
      const isAbsent = app.summary.knows_all_groups;
      const why = isAbsent ? empty("There is no such group", "") : empty("Not known", UNLISTED);
      return [h(".title", h("h1", name)), why];
    }
    const { members, offsets } = group;
    const facts = [
      `lag ${totalLag(group)}`,
      count(group.member_count, "member"),
      `coordinated by broker ${group.coordinator}`,
    ];
    if (group.assignor) facts.push(`${group.assignor} assignor`);
    const worst = Math.max(1, ...offsets.rows.map((row) => row.lag ?? 0));
    return [
      h(
        ".title",
        h("h1", wrapped(name)),
        statePill(group.state),
        h("p", facts.join(" · ")),
        offsets.total > 0 && changeButton(app, "Reset offsets", () => askReset(group)),
      ),
      panel(
        "Offsets",
        null,
        offsets.total
          ? table(
              ["Partition", "Committed#", "First offset#", "High watermark#", "Lag#", "Member"],
              offsets.rows.map((row) => offsetRow(row, worst, group.has_offsets)),
            )
          : empty(group.has_offsets ? "No offsets yet" : "Not known", ""),
        pager(app, selection, offsets),
      ),
      panel(
        "Members",
        null,
        group.member_count
          ? table(["Member", "Client", "Host", "Partitions#"], members.map(memberRow))
          : empty(group.member_count == null ? "Not known" : "No members", ""),
      ),
    ];
  }

  return { load, view };
}

function offsetRow(row, worst, hasOffsets) {
  const { topic, partition, owner, committed, start, end, lag } = row;
  return [
    h("a", { href: link("topic", topic) }, wrapped(`${topic}-${partition}`)),
    [
      committed == null && hasOffsets ? "none" : number(committed),
      committed != null && committed < start && h("small", "since deleted"),
    ],
    number(start),
    number(end),
    [
      h(".lag", { "--fill": (lag ?? 0) / worst }),
      h("b", atMost(row.has_gaps && lag > 0), number(lag)),
    ],
    owner && h("span.mono", owner),
  ];
}

const memberRow = ({ id, client_id: client, host, partitions }) => [
  h("span.mono", id),
  client,
  h("span.mono", host),
  number(partitions),
];
