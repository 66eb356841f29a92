// Partitions down the side and brokers across the top, so that a failover moves along a row.

import { link } from "../address.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { chip, hue, wrapped } from "./widgets.js";

const ROLES = {
  leader: ["leader", "Leader"],
  "in sync": ["follower", "In sync"],
  "out of sync": ["lagging", "Out of sync"],
  offline: ["offline", "Offline"],
};
const TROUBLES = {
  "no leader": "no leader",
  "leader silent": "leader is silent",
  "too few in sync": "acks=all refused",
};
const VISIBLE_GAP = 0.04; // Ten records in a million would otherwise be no pixels at all.

export function partitionTable(brokers, rows) {
  const head = h(
    "tr",
    h("th", "Partition"),
    brokers.map(({ id }) => h("th.place", chip(id), `Broker ${id}`)),
    h("th", "ISR"),
    h("th.num", "High watermark"),
  );
  const body = rows.map((row, index) =>
    partitionRow(brokers, row, rows[index - 1]?.topic !== row.topic),
  );
  return h(".scroll", h("table.partitions", h("thead", head), h("tbody", body)));
}

function partitionRow(brokers, row, startsTopic) {
  const name = `${row.topic}-${row.partition}`;
  const suffix = h("b", `-${row.partition}`);
  const replicaOn = (id) => row.replicas.find((replica) => replica.broker === id);
  return h(
    "tr",
    { key: name, class: startsTopic && "first", "data-partition": name },
    h(
      "th",
      { scope: "row" },
      h("a", { href: link("topic", row.topic), title: name }, wrapped(row.topic), suffix),
      row.trouble in TROUBLES
        ? h("small.problem", TROUBLES[row.trouble])
        : h("small", `epoch ${row.epoch}`),
    ),
    brokers.map(({ id }) => h("td.place", replicaOn(id) && replicaCell(row, replicaOn(id)))),
    h("td.isr", { "data-label": "ISR" }, row.isr.map(chip)),
    h(
      "td.num",
      { "data-label": "High watermark" },
      number(row.high_watermark),
      row.records_per_second != null && h("small", `${number(row.records_per_second)} records/s`),
    ),
  );
}

function replicaCell(row, { broker, role, end, is_stale: isStale }) {
  const [style, label] = ROLES[role];
  const mark = row.high_watermark;
  const isKnown = end != null && mark != null;
  const gap = isKnown ? end - mark : 0;
  const distance = gap ? `${isStale ? "≈ " : ""}${gap > 0 ? "+" : "−"}${number(Math.abs(gap))}` : "";
  const props = {
    ...hue(broker),
    key: role,
    class: `${style}${isStale ? " silent" : ""}`,
    "data-broker": broker,
    title: isKnown
      ? `Log end offset ${number(end)}${isStale ? ", when last heard from" : ""}`
      : "Its position is not known",
  };
  return h(
    ".replica",
    props,
    h("span", label),
    h("span.gap", isKnown ? distance : "?"),
    h(".track", { class: !isKnown && "unknown", "--fill": isKnown ? fill(row, gap) : 0 }),
  );
}

/** 1 is the high watermark. Uncommitted records stick out beyond it. */
function fill(row, gap) {
  const share = Math.abs(gap) / Math.max(row.high_watermark - (row.start ?? 0), 1);
  return Math.min(Math.max(1 + Math.sign(gap) * Math.max(share, VISIBLE_GAP), 0), 1.14);
}

export const legend = () =>
  h(
    "p.legend",
    "Each bar is a replica’s log. The notch is the high watermark: consumers read up to there.",
    " ≈ marks the last position that was heard, and ? an unknown one.",
  );
