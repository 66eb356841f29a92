// Records, one to a line until opened.

import { link } from "../address.js";
import { h } from "../dom.js";
import { bytes, count, moment, number } from "../format.js";
import { FORMATS } from "./record-search.js";
import { problem } from "./widgets.js";

const PREVIEW = 240;
const KEY_PREVIEW = 80;
const HEX_WIDTH = 47; // of a row of a dump, without the text beside it
const MARKS = {
  aborted: ["aborted", "Its transaction was aborted."],
  open: ["open", "Its transaction has not ended."],
  "held-back": ["held back", "It waits behind a transaction that has not ended."],
};

const NAMES = {
  ...FORMATS,
  avro: "Avro",
  "json-schema": "JSON Schema",
  protobuf: "Protobuf",
  connect: "Connect payload",
};

export const placeOf = ({ partition, offset }) => `${partition} ${offset}`;

/** `details` has, by place, what `showDetail(record, kind)` has fetched. */
export function recordList(records, details, showDetail) {
  const heading = ["Partition", "Offset", "Time", "Key", "Value"].map((name) => h("span", name));
  const items = records.map((record) =>
    h(
      "details",
      { key: placeOf(record), class: record.state },
      summary(record),
      whole(record, details.get(placeOf(record)) ?? {}, (kind) => showDetail(record, kind)),
    ),
  );
  return h(".records", h(".heading", heading), items);
}

function summary({ partition, offset, timestamp, state, key, value }) {
  const label = ({ format }) => h("span.format", { class: format }, NAMES[format] ?? format);
  const isPlain = ["text", "json", "connect"].includes(key.format);
  return h(
    "summary",
    h("span", { "data-label": "Partition" }, partition),
    h("span", { "data-label": "Offset" }, number(offset)),
    h("time", moment(timestamp)),
    h(
      "span.mono.key",
      { "data-label": "Key" },
      key.format === "null" ? h("i", "null") : [!isPlain && label(key), keyPreview(key)],
    ),
    h(
      "span.mono",
      MARKS[state] && h("span.mark", MARKS[state][0]),
      label(value),
      oneLine(value, 4 * PREVIEW).slice(0, PREVIEW),
    ),
  );
}

function oneLine({ format, text }, length) {
  const start = text.slice(0, length);
  const rows = format === "binary" && start.split("\n").map((row) => row.slice(0, HEX_WIDTH));
  return (rows ? rows.join(" ") : start).replace(/\s+/g, " ");
}

/** Keys that begin alike mostly differ at the end. */
function keyPreview(key) {
  const line = oneLine(key, Infinity);
  if (line.length <= KEY_PREVIEW) return line;
  return `${line.slice(0, KEY_PREVIEW / 2)}…${key.is_cut ? "" : line.slice(-KEY_PREVIEW / 2)}`;
}

function whole(listed, detail, showDetail) {
  const { key, value, headers, header_count: total } = detail.record ?? listed;
  const parts = [key, value, ...headers.map(([, data]) => data)];
  const isCut = total > headers.length || parts.some((part) => part.is_cut);
  const toggle = (kind, label) => {
    const isOn = detail.kind === kind;
    const onclick = () => showDetail(isOn ? null : kind);
    return h("button.toggle", { "aria-pressed": String(isOn), onclick }, label);
  };
  return h(
    ".whole",
    h(
      ".views",
      toggle("raw", "Raw bytes"),
      (detail.kind === "whole" || (isCut && !detail.kind)) && toggle("whole", "Show more"),
      h("span", MARKS[listed.state]?.[1]),
    ),
    problem(detail.problem),
    payload("Key", key),
    payload("Value", value),
    headers.map(([name, data]) => payload(`Header ${name}`, data)),
    total > headers.length && h("p", `and ${count(total - headers.length, "more header")}`),
  );
}

function payload(title, { format, text, size, is_cut: isCut, schema_id: id, problem: why }) {
  if (format === "null") return h("h4", title, h("small", "null"));
  const note = `${NAMES[format]} · ${bytes(size)}${isCut ? " · only the start is shown" : ""}`;
  const schema = id != null && [h("a", { href: link("schema", id) }, `schema ${id}`), " · "];
  const heading = h("h4", title, h("small", schema, note));
  return [heading, why && h("p.problem", why), h("pre", { class: format }, text)];
}
