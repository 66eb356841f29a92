import { kept } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { queriesPanel, sourcesPanel } from "../parts/sql-catalogue.js";
import { runView, startRun } from "../parts/sql-run.js";
import { notConnected, panel, toggle } from "../parts/widgets.js";

const SAVE_AFTER_MS = 300; // Browsers limit how often the address may change.
const EXAMPLE = "SELECT * FROM orders EMIT CHANGES;";
// The address goes into the browser's history, and into links that are copied.
const MAY_HOLD_PASSWORD =
  /(create|source|sink)\s+connector\b|connector\.class|define\s+\w*(pass|pw|secret|token|key)/i;

let lastText = ""; // for coming back by the tab, whose address has none

export function sqlPage(app) {
  // A link only fills the editor in. Whoever follows it decides whether to run it.
  const draft = kept({ text: "", from_start: true });
  const firstText = draft.text || lastText;
  remember(firstText);
  const editor = () => document.getElementById("editor");
  let catalogue = {};
  let run, ranFrom, saveTimer;

  async function load() {
    if (!app.summary.has_sql) return;
    // The editor must not wait for a server that hangs, nor be greyed when it is down.
    if (catalogue.isLoading) return void (catalogue.isWanted = true);
    catalogue.isLoading = true;
    get("sql-catalogue")
      .catch((error) => ({ problem: error.message }))
      .then((answer) => {
        const { isWanted } = catalogue;
        catalogue = answer;
        if (isWanted && !answer.problem) load();
        app.draw();
      });
  }

  function save() {
    clearTimeout(saveTimer);
    remember(editor()?.value ?? lastText);
  }

  function remember(text) {
    lastText = text;
    draft.text = MAY_HOLD_PASSWORD.test(text) ? "" : text;
  }

  function start(text, source) {
    run?.stop();
    [run, ranFrom] = [startRun(app, text, draft.from_start), source];
    app.draw();
    document.querySelector(".results > header").scrollIntoView({ block: "nearest" });
  }

  function selected() {
    const { value = "", selectionStart: start, selectionEnd: end } = editor() ?? {};
    // Blanks stand for what comes before it, so that lines and columns stay the editor's.
    return value.slice(start, end).trim() && start < end
      ? value.slice(0, start).replace(/[^\n]/gu, " ") + value.slice(start, end)
      : null;
  }

  function runEditor() {
    save();
    start(selected() ?? lastText, lastText);
  }

  function goTo(line, column) {
    const lines = editor().value.split("\n");
    const inLine = [...lines[line - 1]].slice(0, column - 1).join("");
    const place = [...lines.slice(0, line - 1), inLine].join("\n").length;
    editor().setSelectionRange(place, place);
    editor().focus();
  }

  function editorPanel() {
    const area = h("textarea", {
      id: "editor",
      "aria-label": "Statements",
      ".value": firstText,
      placeholder: EXAMPLE,
      rows: 7,
      spellcheck: "false",
      autocapitalize: "off",
      autocorrect: "off",
      onblur: save,
      onselect: app.draw,
      oninput() {
        clearTimeout(saveTimer);
        saveTimer = setTimeout(() => app.signal === leaving && save(), SAVE_AFTER_MS);
      },
      onkeydown(event) {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runEditor();
      },
    });
    const mayChange = app.summary.access === "write";
    const hint = mayChange ? "Ctrl+Enter runs it." : "Only statements that read can be run here.";
    const { from_start: fromStart } = draft;
    return panel(
      "SQL",
      toggle(app, draft, "Read topics from the start", fromStart, { from_start: !fromStart }),
      h(".editor", area),
      h(
        "footer",
        h("span", hint),
        h("button", { disabled: !run?.isRunning, onclick: () => run.stop() }, "Stop"),
        h("button.primary", { onclick: runEditor }, selected() ? "Run selection" : "Run"),
      ),
    );
  }

  function view() {
    if (!app.summary.has_sql) {
      return panel("SQL", null, notConnected("SQL server", "sql", "sql-server"));
    }
    const hasAnswer = catalogue.streams || catalogue.problem;
    const results = run && runView(run, ranFrom === editor()?.value ? goTo : null);
    return [
      catalogue.problem &&
        h(".banner", { role: "alert" }, h("p", catalogue.problem, " This page keeps trying.")),
      editorPanel(),
      run && h("section.panel.results", h("header", h("h2", "Results")), results),
      hasAnswer && [sourcesPanel(catalogue, start), queriesPanel(app, catalogue, start)],
    ];
  }

  const leaving = app.signal;
  return { load, view, intervalMs: 2000 };
}
