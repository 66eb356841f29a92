// Records, one to a line until opened.

import { h } from "../dom.js";
import { bytes, count, moment, number } from "../format.js";

const PREVIEW = 240;
const FORMATS = { json: "JSON", text: "text", msgpack: "msgpack", binary: "binary", null: "null" };

export function recordList(records) {
  const heading = ["Partition", "Offset", "Time", "Key", "Value"].map((name) => h("span", name));
  return h(".records", h(".heading", heading), records.map(recordItem));
}

function recordItem({ partition, offset, timestamp, key, value, headers, header_count: total }) {
  return h(
    "details",
    { key: `${partition} ${offset}` },
    h(
      "summary",
      h("span", partition),
      h("span", number(offset)),
      h("time", moment(timestamp)),
      h("span.mono", key.format === "null" ? h("i", "null") : preview(key)),
      h(
        "span.mono",
        h("span.format", { class: value.format }, FORMATS[value.format]),
        preview(value),
      ),
    ),
    h(
      ".whole",
      payload("Key", key),
      payload("Value", value),
      headers.map(([name, data]) => payload(`Header ${name}`, data)),
      total > headers.length && h("p", `and ${count(total - headers.length, "more header")}`),
    ),
  );
}

function preview({ format, text }) {
  const line = format === "binary" ? text.slice(0, 47) : text.slice(0, 4 * PREVIEW);
  return line.replace(/\s+/g, " ").slice(0, PREVIEW);
}

function payload(title, { format, text, size, is_cut: isCut }) {
  if (format === "null") return h("h4", title, h("small", "null"));
  const note = `${FORMATS[format]} · ${bytes(size)}${isCut ? " · only the start is shown" : ""}`;
  return [h("h4", title, h("small", note)), h("pre", text)];
}
