// The only code that writes to the document. Strings become text nodes, never markup.
// Elements are changed in place, so that focus, selection and a half-made click survive a redraw.

const SVG_TAGS = new Set(["svg", "path"]);
// Anybody can name a group, and these would hide in the name or turn round the words after it.
const MISLEADING = /[\p{Bidi_Control}\u200b]/gu;
const propsOf = new WeakMap();

/** h("a.quiet", {href}, "text", [more]). Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  if (tag === "button" && props.disabled) {
    // A button that was really disabled would drop the keyboard's focus.
    const onclick = (event) => event.preventDefault();
    Object.assign(props, { disabled: false, "aria-disabled": "true", onclick });
  }
  return new Shape(tag || "div", props, rest);
}

class Shape {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/** A child with a `key` keeps its element wherever it moves. The others go by their order. */
export function render(parent, ...children) {
  const keyOf = (node) => propsOf.get(node)?.key;
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [keyOf(node), node]));
  const unkeyed = old.filter((node) => keyOf(node) == null).values();
  const nodes = children.flat(Infinity).map((child) => {
    if (!(child instanceof Shape)) {
      // What is left out still holds its place, so that its neighbours keep their elements.
      return text(unkeyed.next().value, child == null || child === false ? "" : String(child));
    }
    const { key } = child.props;
    const node = key == null ? unkeyed.next().value : keyed.get(key);
    keyed.delete(key);
    return element(node, child);
  });
  const wanted = new Set(nodes);
  for (const node of old) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function text(old, given) {
  const escape = (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const data = given.replace(MISLEADING, escape);
  if (old?.nodeType !== Node.TEXT_NODE) return document.createTextNode(data);
  if (old.data !== data) old.data = data;
  return old;
}

function element(old, { tag, props, children }) {
  const node = old?.localName === tag ? old : create(tag);
  const before = propsOf.get(node) ?? {};
  for (const name of new Set([...Object.keys(before), ...Object.keys(props)])) {
    if (before[name] !== props[name]) set(node, name, props[name]);
  }
  propsOf.set(node, props);
  render(node, children);
  return node;
}

function create(tag) {
  if (SVG_TAGS.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

function set(node, name, value) {
  if (name === "key") return;
  if (name.startsWith("on")) node[name] = value ?? null;
  else if (name.startsWith(".")) node[name.slice(1)] = value; // where no attribute would do
  else if (name.startsWith("--")) node.style.setProperty(name, value ?? null);
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
