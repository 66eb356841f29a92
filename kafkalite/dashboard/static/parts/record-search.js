// The form that says which records to show, and how.

import { h } from "../dom.js";
import { field, numberOrNull, timeOrNull } from "./dialog.js";

/** As the form and the address have them. */
export const NO_TERMS = {
  key: "",
  value: "",
  header: "",
  partition: "",
  since: "",
  until: "",
  order: "newest",
  transactions: "committed",
  key_format: "auto",
  value_format: "auto",
};

export const FORMATS = {
  json: "JSON",
  text: "text",
  msgpack: "msgpack",
  integer: "integer",
  binary: "binary",
};

const ORDERS = { newest: "Newest first", oldest: "Oldest first" };
const TRANSACTIONS = { committed: "Committed", all: "All, marked" };

export const isNarrowed = (terms) =>
  ["key", "value", "header", "partition", "since", "until"].some((name) => terms[name]);

/** As the server takes them. `until` includes its whole second. */
export function toQuery(terms) {
  const time = (text, more) => (text ? Math.max(timeOrNull(text) + more, 0) : null);
  return {
    key: terms.key,
    value: terms.value,
    header: terms.header,
    partition: numberOrNull(terms.partition),
    since: time(terms.since, 0),
    until: time(terms.until, 999),
    oldest_first: terms.order === "oldest",
    read_committed: terms.transactions !== "all",
    key_format: terms.key_format,
    value_format: terms.value_format,
  };
}

/** Gives the view. `search` gets the terms, and a choice from a list applies at once. */
export function searchForm(terms, search) {
  function onsubmit(event) {
    event.preventDefault();
    search(Object.fromEntries(new FormData(event.target)));
  }
  // A field that is folded away could not say why it stops the search.
  const oninvalid = (event) => event.target.closest("details")?.setAttribute("open", "");
  const input = (name, props) => h("input", { name, value: terms[name], oninvalid, ...props });
  const time = (name) => input(name, { type: "datetime-local", step: 1 });
  const choice = (name, labels) =>
    h(
      "select",
      { name, onchange: (event) => event.target.form.requestSubmit() },
      Object.entries(labels).map(([value, label]) => {
        const selected = value === terms[name];
        // Once chosen by hand, an option ignores its attribute. The key replaces it.
        return h("option", { key: `${value} ${selected}`, value, selected }, label);
      }),
    );
  const formats = { auto: "Automatic", ...FORMATS };
  const isSet = (name) => name !== "key" && name !== "value" && terms[name] !== NO_TERMS[name];
  const open = matchMedia("(min-width: 701px)").matches || Object.keys(NO_TERMS).some(isSet);
  const rarer = () => [
    field("Header", input("header", { placeholder: "name=value" })),
    field("Partition", input("partition", { type: "number", min: 0, placeholder: "all" })),
    field("From", time("since")),
    field("Until", time("until")),
    field("Order", choice("order", ORDERS)),
    field("Transactions", choice("transactions", TRANSACTIONS)),
    field("Keys as", choice("key_format", formats)),
    field("Values as", choice("value_format", formats)),
  ];
  return () =>
    h(
      "form.search",
      { onsubmit },
      field("Key contains", input("key")),
      field("Value contains", input("value")),
      h("button", "Search"),
      h("details", { open }, h("summary", "More choices"), h(".fields", rarer())),
    );
}
