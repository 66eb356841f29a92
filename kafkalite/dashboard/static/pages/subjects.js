import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import {
  empty,
  filterBox,
  noMatch,
  notConnected,
  pager,
  panel,
  table,
  toggle,
  wrapped,
} from "../parts/widgets.js";

export const TYPES = { AVRO: "Avro", JSON: "JSON Schema", PROTOBUF: "Protobuf" };

export const noRegistry = () => notConnected("schema registry", "registry", "schema-registry");

export function subjectsPage(app) {
  const selection = kept({ filter: "", deleted: false, page: 0, size: 30 });
  let subjects, asked;

  async function load() {
    const now = { ...selection };
    if (app.summary.has_registry) [subjects, asked] = [await get("subjects", now), now];
  }

  function body() {
    const headings = ["Subject", "Type", "Latest version#", "Id#", "Versions#", "Compatibility"];
    if (subjects.total) return table(headings, subjects.rows.map(subjectRow));
    const noun = asked.deleted ? "deleted subject" : "subject";
    if (asked.filter.trim()) return noMatch(noun, asked.filter);
    if (asked.deleted) return empty("No deleted subjects", "");
    return empty("No subjects", "A schema that a producer registers will appear here.");
  }

  function view() {
    if (!subjects) return panel("Subjects", null, noRegistry());
    const tools = [
      filterBox(app, selection, "Filter subjects"),
      toggle(app, selection, "Deleted", selection.deleted, { deleted: !selection.deleted }),
    ];
    const title = asked.deleted ? "Deleted subjects" : "Subjects";
    return panel(title, tools, body(), pager(app, selection, subjects));
  }

  return { load, view, intervalMs: 2000 };
}

const subjectRow = ({ name, type, version, id, versions, level }) => [
  h("a", { href: link("subject", name) }, wrapped(name)),
  TYPES[type] ?? type ?? "–",
  version ?? "–",
  id ?? "–",
  number(versions),
  level ?? "–",
];
