// Browsing, searching and tailing one topic.

import { post } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { field, numberOrNull, select, timeOrNull } from "./dialog.js";
import { recordList } from "./record-list.js";
import { empty, panel } from "./widgets.js";

const MAX_RECORDS = 500;

const sizeOf = (spans) =>
  Object.values(spans).reduce((sum, [start, stop]) => sum + stop - start, 0);

export function recordBrowser(app, topic) {
  let state;
  let isTailing = false;

  function start(search) {
    state = {
      search: { topic, ...search },
      records: [],
      scanned: 0,
      skipped: 0,
      left: {},
      problems: [],
    };
    return fetchPage({});
  }

  /** `place` is {} for the first page, {left} for the next, or {after} for what is new. */
  async function fetchPage(place) {
    const mine = state;
    mine.isBusy = !place.after;
    mine.isFetching = true;
    if (mine.isBusy && app.summary) app.draw();
    try {
      const page = await post("records", { ...mine.search, ...place });
      if (place.after) {
        mine.records = [...page.records, ...mine.records];
        mine.skipped += sizeOf(page.left);
        if (mine.records.splice(MAX_RECORDS).length) mine.left = {};
      } else {
        mine.records = [...mine.records, ...page.records].slice(-MAX_RECORDS);
        mine.left = page.left;
      }
      if (!place.left) mine.ends = page.ends;
      mine.scanned += page.scanned;
      mine.problems = page.problems;
    } catch (error) {
      mine.problems = [error.message];
    }
    mine.isBusy = mine.isFetching = false;
    app.draw();
  }

  function load() {
    if (!state) start({});
    else if (state.isFetching) return;
    else if (!state.ends)
      fetchPage({}); // The topic may only just have been created.
    else if (isTailing) fetchPage({ after: state.ends });
  }

  function onsubmit(event) {
    event.preventDefault();
    const { partition, since, until, order, transactions, ...texts } = Object.fromEntries(
      new FormData(event.target),
    );
    isTailing &&= order === "newest";
    start({
      ...texts,
      partition: numberOrNull(partition),
      since: timeOrNull(since),
      until: until ? timeOrNull(until) + 999 : null,
      oldest_first: order === "oldest",
      read_committed: transactions === "committed",
    });
  }

  function toggleTail() {
    isTailing = !isTailing;
    if (isTailing) start({ ...state.search, oldest_first: false });
    app.draw();
  }

  function view() {
    const tail = h(
      "button.toggle",
      { "aria-pressed": String(isTailing), onclick: toggleTail },
      "Tail",
    );
    return panel(
      "Records",
      tail,
      searchForm(onsubmit),
      h(
        "div",
        state.problems.map((problem) => h("p.problem.note", problem)),
      ),
      state.records.length ? recordList(state.records) : nothing(),
      h(
        "footer",
        h("span", progress()),
        sizeOf(state.left) > 0 &&
          h(
            "button",
            { disabled: state.isBusy, onclick: () => fetchPage({ left: state.left }) },
            "Look further",
          ),
      ),
    );
  }

  function nothing() {
    if (state.isBusy) return empty("Reading…", "");
    if (sizeOf(state.left))
      return empty("No match so far", "There is more of the topic to look through.");
    return empty(
      "No records",
      isTailing ? "New ones will appear here." : "Tail waits for new ones.",
    );
  }

  function progress() {
    const parts = [`${count(state.records.length, "record")} shown`];
    if (sizeOf(state.left)) parts.push(`${number(sizeOf(state.left))} not looked at yet`);
    if (state.skipped) parts.push(`${number(state.skipped)} passed over to keep up`);
    return parts.join(" · ");
  }

  return { load, view, restart: () => isTailing || start(state.search) };
}

function searchForm(onsubmit) {
  const time = (name) => h("input", { name, type: "datetime-local", step: 1 });
  return h(
    "form.search",
    { onsubmit },
    field("Key contains", h("input", { name: "key" })),
    field("Value contains", h("input", { name: "value" })),
    field("Header", h("input", { name: "header", placeholder: "name=value" })),
    field(
      "Partition",
      h("input", { name: "partition", type: "number", min: 0, placeholder: "all" }),
    ),
    field("From", time("since")),
    field("Until", time("until")),
    field(
      "Order",
      select({ name: "order" }, [
        ["newest", "Newest first"],
        ["oldest", "Oldest first"],
      ]),
    ),
    field(
      "Transactions",
      select({ name: "transactions" }, [
        ["committed", "Committed"],
        ["all", "Aborted and open too"],
      ]),
    ),
    h("button", "Search"),
  );
}
