// The only code that writes to the document. Strings become text nodes, never markup.
// Elements are changed in place, so that focus, selection and a half-made click survive a redraw.

const SVG_TAGS = new Set(["svg", "path"]);
const propsOf = new WeakMap();

/** h("a.quiet", {href}, "text", [more]). Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Shape(tag || "div", props, rest);
}

class Shape {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

export function render(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child != null && child !== false);
  wanted.forEach((child, index) => {
    const old = parent.childNodes[index];
    const node = child instanceof Shape ? element(old, child) : text(old, String(child));
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function text(old, data) {
  if (old?.nodeType !== Node.TEXT_NODE) return document.createTextNode(data);
  if (old.data !== data) old.data = data;
  return old;
}

function element(old, { tag, props, children }) {
  const fits = old?.localName === tag && propsOf.get(old).key === props.key;
  const node = fits ? old : create(tag);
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
  else if (name.startsWith("--")) node.style.setProperty(name, value ?? null);
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}
