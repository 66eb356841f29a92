import { kept } from "../address.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import { bytes, count } from "../format.js";
import { ask, field, numberOrNull, select } from "../parts/dialog.js";
import { partitionTable } from "../parts/partitions.js";
import { recordBrowser } from "../parts/record-browser.js";
import { changeButton, nothing, pager, panel, wrapped } from "../parts/widgets.js";

const FORMATS = [
  ["text", "Text"],
  ["json", "JSON"],
  ["msgpack", "msgpack, written as JSON"],
  ["binary", "Binary, written as hex"],
  ["null", "Null (a tombstone)"],
];

export function topicPage(app, name) {
  const selection = kept({ page: 0, size: 8 });
  const records = recordBrowser(app, name);
  let partitions;

  async function load() {
    partitions = await get("partitions", { ...selection, name });
    if (partitions.total) records.load();
  }

  function sendRecord() {
    const fields = [
      h(
        ".pair",
        field("Key", h("input", { name: "key", placeholder: "none" })),
        field(
          "Partition",
          h("input", { name: "partition", type: "number", min: 0, placeholder: "by key" }),
        ),
      ),
      field("Value", h("textarea", { name: "value", rows: 5 })),
      field("Format", select({ name: "format" }, FORMATS)),
      field(
        "Headers",
        h("textarea", { name: "headers", rows: 2, placeholder: "name=value, one to a line" }),
      ),
    ];
    async function submit({ key, partition, headers, ...rest }, signal) {
      const record = {
        ...rest,
        topic: name,
        key: key || null,
        partition: numberOrNull(partition),
        headers: headers.split(/\r?\n/).filter(Boolean).map(splitHeader),
      };
      const receipt = await post("send-record", record, signal);
      records.restart();
      return receipt;
    }
    ask(`Send a record to ${name}`, "Send", fields, submit);
  }

  function view() {
    const { rows, total } = partitions;
    if (!total) return [h(".title", h("h1", name)), nothing(app, "There is no such topic", "")];
    const facts = [count(total, "partition"), `replication factor ${rows[0].replicas.length}`];
    if (rows.length === total && rows.every((row) => row.size != null)) {
      facts.push(bytes(rows.reduce((sum, row) => sum + row.size, 0)));
    }
    return [
      h(
        ".title",
        h("h1", wrapped(name)),
        h("p", facts.join(" · ")),
        changeButton(app, "Send a record", sendRecord),
      ),
      panel(
        "Partitions",
        null,
        partitionTable(app.summary.brokers, rows),
        pager(app, selection, partitions),
      ),
      records.view(),
    ];
  }

  return { load, view };
}

function splitHeader(line) {
  const [name, ...value] = line.split("=");
  return [name, value.join("=")];
}
