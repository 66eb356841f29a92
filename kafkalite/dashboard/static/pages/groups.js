import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { atMost, number } from "../format.js";
import {
  chip,
  empty,
  filterBox,
  noMatch,
  pager,
  panel,
  table,
  wrapped,
} from "../parts/widgets.js";

const TONES = {
  Stable: "good",
  PreparingRebalance: "warn",
  CompletingRebalance: "warn",
  Assigning: "warn",
  Reconciling: "warn",
  Unknown: "bad",
};

export const statePill = (state) => h("span.pill.dot", { class: TONES[state] }, state);

/** A partition that cannot be asked may add to it, and gaps in the offsets may take from it. */
export function totalLag({ lag, unknown_lags: unknown, has_gaps: hasGaps }) {
  if (lag == null || (unknown && hasGaps)) return "unknown";
  return `${unknown ? "at least " : ""}${atMost(hasGaps)}${number(lag)}`;
}

export const UNLISTED = "A coordinator is not answering, so its groups may be missing.";

export function groupsPage(app) {
  const selection = kept({ filter: "", page: 0, size: 30 });
  let groups;

  async function load() {
    groups = await get("groups", selection);
  }

  function body() {
    const headings = ["Group", "State", "Lag#", "Members#", "Coordinator", "Topics"];
    const isWhole = app.summary.knows_all_groups;
    if (groups.total) {
      const warning = !isWhole && h(".notes", h("p", UNLISTED));
      return [warning, table(headings, groups.rows.map(groupRow))];
    }
    if (!isWhole) return empty("Not known", UNLISTED);
    if (selection.filter.trim()) return noMatch("group", selection.filter);
    return empty("No groups", "A consumer that has a group id will appear here.");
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
