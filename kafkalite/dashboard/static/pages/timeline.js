import { get } from "../api.js";
import { h } from "../dom.js";
import { eventList } from "../parts/events.js";
import { panel } from "../parts/widgets.js";

const KINDS = [
  ["", "All"],
  ["election", "Elections"],
  ["isr", "ISR"],
  ["rebalance", "Rebalances"],
  ["broker", "Brokers"],
  ["topic", "Topics"],
];

export function timelinePage(app) {
  const selection = { name: "", size: 500 };
  let events;

  async function load() {
    events = await get("events", selection);
  }

  function choice([kind, label]) {
    function onclick() {
      selection.name = kind;
      app.refresh();
    }
    return h("button.toggle", { "aria-pressed": String(selection.name === kind), onclick }, label);
  }

  return { load, view: () => h(".wide", panel("Timeline", KINDS.map(choice), eventList(events))) };
}
