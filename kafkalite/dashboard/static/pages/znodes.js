import { kept } from "../address.js";
import { post } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { empty, filterBox, panel, wrapped } from "../parts/widgets.js";

const MAX_OPEN = 99;
const isNarrow = matchMedia("(max-width: 700px)");

const join = (parent, name) => `${parent === "/" ? "" : parent}/${name}`;

/** "/a/b" gives "/a" and "/a/b". */
const lineage = (path) =>
  [...path.matchAll(/\/[^/]+/g)].map((step) => path.slice(0, step.index + step[0].length));

export function znodesPage(app) {
  const selection = kept({ path: "/controller", filter: "" });
  const open = new Set(["/brokers", "/brokers/ids", ...lineage(selection.path)]);
  const { signal } = app;
  let nodes, asked;
  let mustReveal = location.hash.includes("path=");

  async function load() {
    const paths = [...new Set(["/", ...[...open].slice(1 - MAX_OPEN), selection.path])];
    [nodes, asked] = [await post("znodes", { paths, filter: selection.filter }, signal), paths];
  }

  function reveal() {
    mustReveal = false;
    document.querySelector(".tree [aria-current]")?.scrollIntoView({ block: "center" });
  }

  function choose(path) {
    if (!open.delete(path)) open.add(path);
    selection.path = path;
    app.draw();
    app.refresh();
  }

  function branch(path) {
    const { children, child_count: total } = nodes[path];
    let rest = `${number(total - children.length)} more: use the filter`;
    if (!children.length) rest = `No match among ${number(total)}`;
    return h(
      "ul",
      children.map((name) => twig(join(path, name), name)),
      total > children.length && h("li.more", rest),
    );
  }

  function twig(path, name) {
    const isOpen = open.has(path) && nodes[path]?.child_count > 0;
    const isChosen = path === selection.path;
    const props = {
      class: nodes[path]?.child_count === 0 && "leaf",
      "aria-expanded": String(isOpen),
      "aria-current": isChosen && "true",
      onclick: () => choose(path),
    };
    // With no room beside the tree, the data goes right under the finger.
    const data = isChosen && isNarrow.matches && (nodes[path]?.data || !isOpen) && detail();
    return h("li", { key: name }, h("button", props, wrapped(name)), data, isOpen && branch(path));
  }

  function detail() {
    const { path } = selection;
    const node = nodes[path];
    const show = (facts, body) => h(".detail", panel(wrapped(path), facts, body));
    if (!asked.includes(path)) return show(null, empty("Reading…", ""));
    if (!node) return show(null, empty("This znode does not exist", ""));
    const facts = node.version != null && [
      h(
        "span.pill",
        { class: node.session && "info" },
        node.session ? `Ephemeral, session ${node.session}` : "Persistent",
      ),
      h("span.pill", `Version ${node.version}`),
    ];
    const children = `${count(node.child_count, "znode")} below it`;
    return show(facts, node.data ? h("pre.znode", node.data) : empty("No data", children));
  }

  function view() {
    if (!nodes["/"]) return empty("No znodes", "No broker has used this ZooKeeper path yet.");
    if (mustReveal) queueMicrotask(reveal);
    const filter = filterBox(app, selection, "Filter long lists");
    const isInTree = isNarrow.matches && (nodes[selection.path] || !asked.includes(selection.path));
    return h(".znodes", panel("Znodes", filter, h(".tree", branch("/"))), !isInTree && detail());
  }

  return { load, view };
}
