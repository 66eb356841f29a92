// The form that sends one record.

import { get, post } from "../api.js";
import { h } from "../dom.js";
import { ask, field, numberOrNull } from "./dialog.js";

const FORMATS = {
  text: "Text",
  json: "JSON",
  schema: "By a schema, written as JSON",
  msgpack: "msgpack, written as JSON",
  binary: "Binary, written as hex",
  null: "Null (a tombstone)",
};

export function askSend(app, topic, onSent) {
  const hasRegistry = app.summary.has_registry;
  const chosen = new Set(); // the lists that the viewer has touched
  const onchange = (event) => chosen.add(event.target.name);
  const formats = (name, values) =>
    h("select", { name, onchange }, values.map((value) => h("option", { value }, FORMATS[value])));
  const subject = (name, part) => h("input", { name, placeholder: `${topic}-${part}` });
  const partition = { name: "partition", type: "number", min: 0, placeholder: "by key" };
  const headers = { name: "headers", rows: 2, placeholder: "name=value, one to a line" };
  const valueFormats = Object.keys(FORMATS).filter((name) => hasRegistry || name !== "schema");
  const fields = (values) => [
    h(
      ".pair",
      field("Key", h("input", { name: "key", placeholder: "none" })),
      field("Partition", h("input", partition)),
    ),
    hasRegistry && field("Key’s format", formats("key_format", ["text", "schema"])),
    values.key_format === "schema" && field("Key’s subject", subject("key_subject", "key")),
    field("Value", h("textarea", { name: "value", rows: 5 })),
    field("Format", formats("format", valueFormats)),
    values.format === "schema" && field("Subject", subject("subject", "value")),
    field("Headers", h("textarea", headers)),
  ];

  async function submit({ key, partition, headers, ...rest }, signal) {
    const record = {
      ...rest,
      topic,
      key: key || null,
      partition: numberOrNull(partition),
      headers: headers.split(/\r?\n/).filter(Boolean).map(splitHeader),
    };
    const receipt = await post("send-record", record, signal);
    onSent();
    return receipt;
  }

  /** Plain text in a topic that has a subject would stop its consumers. */
  async function preferSchemas(form) {
    const has = await get("topic-subjects", { name: topic }).catch(() => ({}));
    for (const name of [has.key && "key_format", has.value && "format"]) {
      if (!name || chosen.has(name)) continue;
      form.elements[name].value = "schema";
      form.dispatchEvent(new Event("input"));
    }
  }

  const form = ask(`Send a record to ${topic}`, "Send", fields, submit);
  if (hasRegistry) preferSchemas(form);
}

function splitHeader(line) {
  const [name, ...value] = line.split("=");
  return [name, value.join("=")];
}
