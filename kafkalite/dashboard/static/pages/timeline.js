import { kept } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { eventList } from "../parts/events.js";
import { empty, panel, toggle } from "../parts/widgets.js";

const KINDS = [
  ["", "All"],
  ["election", "Elections"],
  ["isr", "ISR"],
  ["rebalance", "Rebalances"],
  ["broker", "Brokers"],
  ["topic", "Topics"],
  ["cluster", "Outages"],
];

export function timelinePage(app) {
  const selection = kept({ kind: "" });
  let events;

  async function load() {
    events = await get("events", { name: selection.kind, size: 500 });
  }

  function view() {
    const choice = ([kind, label]) =>
      toggle(app, selection, label, selection.kind === kind, { kind });
    const hasNoMatch = selection.kind && !events.length;
    const body = hasNoMatch ? empty("No match", "No event is of this kind.") : eventList(events);
    return h(".wide", panel("Timeline", KINDS.map(choice), body));
  }

  return { load, view };
}
