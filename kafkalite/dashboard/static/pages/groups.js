import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import {
  chip,
  filterBox,
  noMatch,
  nothing,
  pager,
  panel,
  table,
  wrapped,
} from "../parts/widgets.js";

const TONES = {
  Stable: "good",
  PreparingRebalance: "warn",
  CompletingRebalance: "warn",
  Unknown: "bad",
};

export const statePill = (state) => h("span.pill.dot", { class: TONES[state] }, state);

/** A partition that cannot be asked may add to it, and compaction may have taken from it. */
export function totalLag({ lag, unknown_lags: unknown, is_compacted: isCompacted }) {
  if (lag == null || (unknown && isCompacted)) return "unknown";
  return `${unknown ? "at least " : ""}${isCompacted ? "at most " : ""}${number(lag)}`;
}

export function groupsPage(app) {
  const selection = kept({ filter: "", page: 0, size: 30 });
  let groups;

  async function load() {
    groups = await get("groups", selection);
  }

  function body() {
    const headings = ["Group", "State", "Lag#", "Members#", "Coordinator", "Topics"];
    if (groups.total) return table(headings, groups.rows.map(groupRow));
    if (selection.filter.trim()) return noMatch("group", selection.filter);
    return nothing(app, "No groups", "A consumer that has a group id will appear here.");
  }

  function view() {
    const filter = filterBox(app, selection, "Filter groups");
    return panel("Consumer groups", filter, body(), pager(app, selection, groups));
  }

  return { load, view };
}

function groupRow(group) {
  const { name, state, topics, coordinator, member_count: members } = group;
  const more = topics.length > 3 && ` and ${number(topics.length - 3)} more`;
  return [
    h("a", { href: link("group", name) }, wrapped(name)),
    statePill(state),
    totalLag(group),
    number(members),
    chip(coordinator),
    [wrapped(topics.slice(0, 3).join(", ")), more],
  ];
}
