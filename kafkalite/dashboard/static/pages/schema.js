// One schema, by the id that records carry.

import { get } from "../api.js";
import { h } from "../dom.js";
import { empty, panel, table } from "../parts/widgets.js";
import { versionCells } from "./subject.js";
import { TYPES, noRegistry } from "./subjects.js";

export function schemaPage(app, id) {
  let schema;

  async function load() {
    if (app.summary.has_registry && /^\d{1,9}$/.test(id)) schema = await get("schema", { id });
  }

  function view() {
    const title = h(".title", h("h1", `Schema ${id}`), schema && h("p", TYPES[schema.type]));
    if (!app.summary.has_registry) return [title, noRegistry()];
    if (!schema) return [title, empty("There is no such schema", "")];
    const rows = schema.versions.map(versionCells);
    return [
      title,
      panel(
        "Registered as",
        null,
        rows.length ? table(["Subject", "Version#"], rows) : empty("Only deleted versions", ""),
      ),
      panel("Text", null, h("pre.code", schema.text)),
    ];
  }

  return { load, view, intervalMs: 2000 };
}
