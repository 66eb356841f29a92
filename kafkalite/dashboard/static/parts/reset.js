// The form that resets a group's offsets, and shows first what that would do.

import { post } from "../api.js";
import { h } from "../dom.js";
import { atMost, count, number } from "../format.js";
import { ask, field, numberOrNull, select, timeOrNull } from "./dialog.js";

const TARGETS = [
  ["earliest", "The earliest record"],
  ["latest", "The end"],
  ["offset", "An offset"],
  ["time", "A time"],
];

export function askReset({ name: group, topics }) {
  const input = (name, props) => h("input", { key: name, name, ...props });
  const fields = ({ to }) => [
    field(
      "Topic",
      select(
        { name: "topic", required: true },
        topics.map((each) => [each, each]),
      ),
    ),
    h(
      ".pair",
      field("Partition", input("partition", { type: "number", min: 0, placeholder: "all" })),
      field("Reset to", select({ name: "to" }, TARGETS)),
    ),
    to === "offset" && field("Offset", input("offset", { type: "number", min: 0, required: true })),
    to === "time" &&
      field("Time", input("time", { type: "datetime-local", step: 1, required: true })),
  ];

  function load({ topic, partition, to, offset, time }, signal) {
    const at = { offset: numberOrNull(offset) ?? 0, time: timeOrNull(time) ?? 0 };
    const target = { group, topic, partition: numberOrNull(partition), to, ...at };
    return post("plan-reset", target, signal);
  }

  function submit({ topic }, signal, moves) {
    const offsets = Object.fromEntries(moves.map((move) => [move.partition, move.new]));
    return post("reset-offsets", { group, topic, offsets }, signal);
  }

  ask(`Reset the offsets of ${group}`, "Reset", fields, submit, { load, view });
}

function view(moves) {
  const skips = moves.filter((move) => move.skipped > 0);
  const skipped = skips.reduce((sum, move) => sum + move.skipped, 0);
  const loss = `${atMost(skips.some((move) => move.has_gaps))}${count(skipped, "record")}`;
  const head = h("tr", h("th", "Partition"), h("th.num", "Old"), h("th.num", "New"), h("th", "Effect"));
  return h(
    ".plan",
    h(".scroll", h("table", h("thead", head), h("tbody", moves.map(row)))),
    skipped > 0 && h("p.notice.warn", `The group will pass over ${loss} unread.`),
  );
}

function row({ partition, old, new: offset, skipped, has_gaps: hasGaps, note }) {
  let effect = "No change in lag";
  if (skipped > 0) effect = `Skips ${atMost(hasGaps)}${number(skipped)}`;
  if (skipped < 0) effect = `Reads ${atMost(hasGaps)}${number(-skipped)} again`;
  return h(
    "tr",
    h("th", partition),
    h("td.num", old == null ? "none" : number(old)),
    h("td.num", number(offset)),
    h("td", effect, note && h("small", note)),
  );
}
