import { post } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { empty, filterBox, panel } from "../parts/widgets.js";

const MAX_OPEN = 99;

const join = (parent, name) => `${parent === "/" ? "" : parent}/${name}`;

export function znodesPage(app) {
  const open = new Set(["/brokers", "/brokers/ids"]);
  const selection = { filter: "" };
  let chosen = "/controller";
  let nodes = {};
  let problem;

  async function load() {
    const paths = [...new Set(["/", ...[...open].slice(1 - MAX_OPEN), chosen])];
    try {
      [nodes, problem] = [await post("znodes", { paths, filter: selection.filter }), null];
    } catch (error) {
      problem = error.message;
    }
  }

  function choose(path) {
    if (!open.delete(path)) open.add(path);
    chosen = path;
    app.refresh();
  }

  function branch(path) {
    const { children, child_count: total } = nodes[path];
    return h(
      "ul",
      children.map((name) => twig(join(path, name), name)),
      total > children.length &&
        h("li.more", `${number(total - children.length)} more: use the filter`),
    );
  }

  function twig(path, name) {
    const isOpen = open.has(path) && nodes[path]?.child_count > 0;
    const props = {
      class: nodes[path]?.child_count === 0 && "leaf",
      "aria-expanded": String(isOpen),
      "aria-current": path === chosen && "true",
      onclick: () => choose(path),
    };
    return h("li", h("button", props, name), isOpen && branch(path));
  }

  function detail() {
    const node = nodes[chosen];
    if (!node) return panel(chosen, null, empty("This znode does not exist", ""));
    const facts = node.version != null && [
      h(
        "span.pill",
        { class: node.session && "info" },
        node.session ? `Ephemeral, session ${node.session}` : "Persistent",
      ),
      h("span.pill", `Version ${node.version}`),
    ];
    const children = count(node.child_count, "znode");
    return panel(
      chosen,
      facts,
      node.data ? h("pre.znode", node.data) : empty("No data", `${children} below it`),
    );
  }

  function view() {
    return [
      h("div", { hidden: !problem }, h(".banner", h("p", problem))),
      nodes["/"] &&
        h(
          ".znodes",
          panel("Znodes", filterBox(app, selection, "Filter long lists"), h(".tree", branch("/"))),
          detail(),
        ),
    ];
  }

  return { load, view };
}
