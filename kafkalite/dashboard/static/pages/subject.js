import { kept, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { empty, panel, table, toggle, wrapped } from "../parts/widgets.js";
import { TYPES, noRegistry } from "./subjects.js";

const RULES = {
  BACKWARD: "A new version must be able to read what {} wrote.",
  FORWARD: "What a new version writes must be readable with {}.",
  FULL: "A new version and {} must be able to read each other’s records.",
  NONE: "Any new version is accepted.",
};
const CHANGES = { "+": "ins", "-": "del" };

const versionLink = (subject, version) => `${link("subject", subject)}?version=${version}`;

export function subjectPage(app, name) {
  const selection = kept({ version: 0, changes: false });
  let subject, asked;

  async function load() {
    const { version } = selection;
    if (!app.summary.has_registry) return;
    [subject, asked] = [await get("subject", { name, version }), version];
  }

  function view() {
    if (!subject) {
      const why = app.summary.has_registry ? empty("There is no such subject", "") : noRegistry();
      return [h(".title", h("h1", wrapped(name))), why];
    }
    const { versions, deleted, level, mode, shown } = subject;
    const facts = [count(versions.length - deleted.length, "version")];
    if (deleted.length) facts.push(`${deleted.length} deleted`);
    if (mode !== "READWRITE") facts.push(`mode ${mode}`);
    const choice = (version) => {
      const label = deleted.includes(version) ? `${version} (deleted)` : version;
      return toggle(app, selection, label, version === shown?.version, { version });
    };
    return [
      h(
        ".title",
        h("h1", wrapped(name)),
        deleted.length === versions.length && h("span.pill.bad", "Deleted"),
        h("p", facts.join(" · ")),
      ),
      h("p.rule", h("span.pill.info", level), " ", rule(level)),
      h(".versions", { role: "group", "aria-label": "Versions" }, "Version", versions.map(choice)),
      shown ? version(shown) : empty(`There is no version ${asked}`, ""),
    ];
  }

  function version(shown) {
    const { earlier, changes, references, referenced_by: users } = shown;
    const isComparing = Boolean(selection.changes && changes);
    const label = `Changes since version ${earlier}`;
    const facts = h("small", `${TYPES[shown.type] ?? shown.type} · id ${shown.id}`);
    const list = (title, headings, rows) =>
      rows.length > 0 && panel(title, null, table(headings, rows));
    return [
      panel(
        [`Version ${shown.version} `, facts],
        changes && toggle(app, selection, label, isComparing, { changes: !isComparing }),
        isComparing ? comparison(changes) : h("pre.code", shown.text),
      ),
      list("References", ["Name", "Subject", "Version#"], references.map(referenceRow)),
      list("Referenced by", ["Subject", "Version#"], users.map(versionCells)),
    ];
  }

  return { load, view, intervalMs: 2000 };
}

function rule(level) {
  const [kind, isTransitive] = level.split("_");
  return RULES[kind]?.replace("{}", isTransitive ? "every earlier version" : "the one before it");
}

export const versionCells = ([subject, version]) => [
  h("a", { href: versionLink(subject, version) }, wrapped(subject)),
  version,
];

const referenceRow = ({ name, subject, version }) => [
  wrapped(name),
  ...versionCells([subject, version]),
];

function comparison(lines) {
  if (!lines.length) return empty("The text is the same", "");
  return h("pre.code.changes", lines.map((line) => h(CHANGES[line[0]] ?? "span", line)));
}
