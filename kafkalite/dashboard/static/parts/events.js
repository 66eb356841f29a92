import { h } from "../dom.js";
import { clock } from "../format.js";
import { empty, wrapped } from "./widgets.js";

export function eventList(events) {
  if (!events.length) {
    return empty(
      "Nothing has happened yet",
      "Elections, ISR changes and rebalances will appear here.",
    );
  }
  const item = ({ time, tone, text, subjects }) =>
    h(
      "li",
      { class: tone },
      h("time", clock(time)),
      h("div", h("strong", text), subjects && h("small", wrapped(subjects))),
    );
  return h("ol.events", events.map(item));
}
