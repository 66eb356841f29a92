import { link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { chip, empty, filterBox, pager, panel, table } from "../parts/widgets.js";

const TONES = {
  Stable: "good",
  PreparingRebalance: "warn",
  CompletingRebalance: "warn",
  Unknown: "bad",
};

export const statePill = (state) => h("span.pill.dot", { class: TONES[state] }, state);

export function groupsPage(app) {
  const selection = { filter: "", page: 0, size: 30 };
  let groups;

  async function load() {
    groups = await get("groups", selection);
  }

  function view() {
    const body = groups.total
      ? table(
          ["Group", "State", "Topics", "Coordinator", "Members#", "Lag#"],
          groups.rows.map(groupRow),
        )
      : empty("No groups", "A consumer that has a group id will appear here.");
    return panel(
      "Consumer groups",
      filterBox(app, selection, "Filter groups"),
      body,
      pager(app, selection, groups),
    );
  }

  return { load, view };
}

function groupRow({ name, state, topics, coordinator, member_count: members, lag }) {
  return h(
    "tr",
    h("th.name", h("a", { href: link("group", name) }, name)),
    h("td", statePill(state)),
    h(
      "td.name",
      topics.slice(0, 3).join(", "),
      topics.length > 3 && ` and ${number(topics.length - 3)} more`,
    ),
    h("td", chip(coordinator)),
    h("td.num", number(members)),
    h("td.num", number(lag)),
  );
}
