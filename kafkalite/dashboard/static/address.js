// The address says what is on the screen, as #/PAGE/NAME?QUERY. So a reload, Back and a copied
// link all show the same.

export const link = (page, name) => `#/${page}/${encodeURIComponent(name)}`;

export function readAddress() {
  const [path, ...query] = location.hash.split("?");
  const [, page = "", name = ""] = path.split("/");
  return { path, page, name: decode(name), query: new URLSearchParams(query.join("?")) };
}

/**
 * An object that starts as the address says, and writes whatever is assigned to it back there.
 * Each value has the type of its default: text, a whole number or a boolean.
 */
export function kept(defaults) {
  const { path, query } = readAddress();
  const values = { ...defaults };
  for (const [name, usual] of Object.entries(defaults)) {
    if (query.has(name)) values[name] = parse(query.get(name), usual);
  }
  function set(_, name, value) {
    values[name] = value;
    const now = readAddress();
    if (value === defaults[name]) now.query.delete(name);
    else now.query.set(name, value);
    const hash = `${path || "#/"}${now.query.size ? `?${now.query}` : ""}`;
    // A late answer must not write into the next page's address.
    const isHere = (now.path || "#/") === (path || "#/");
    if (isHere && hash !== location.hash) history.replaceState(null, "", hash);
    return true;
  }
  return new Proxy(values, { set });
}

function parse(text, usual) {
  if (typeof usual === "boolean") return text === "true";
  if (typeof usual === "number") return /^\d{1,15}$/.test(text) ? Number(text) : usual;
  return text;
}

function decode(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}
