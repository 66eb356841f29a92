// Asking for a change, and saying how it went.

import { h, render } from "../dom.js";

const TOAST_MS = 5000;
let toastTimer;

export function toast(message, tone) {
  const place = document.getElementById("toast");
  render(place, h(".toast", { class: tone }, message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(place), TOAST_MS);
}

export const field = (label, control) => h("label.field", h("span", label), control);

/** `options` are pairs of a value and its label. */
export const select = (props, options) =>
  h(
    "select",
    props,
    options.map(([value, label]) => h("option", { value }, label)),
  );

export const numberOrNull = (text) => (text ? Number(text) : null);

export const timeOrNull = (text) => (text ? new Date(text).getTime() : null);

/** `submit` gets the fields by name. It returns what to say, or throws to keep the form open. */
export function ask(title, verb, fields, submit) {
  const dialog = document.getElementById("dialog");
  const key = Symbol();

  async function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.target));
    show({ isBusy: true });
    try {
      toast(await submit(values));
      dialog.close();
    } catch (error) {
      show({ problem: error.message });
    }
  }

  function show({ isBusy, problem }) {
    const buttons = h(
      ".buttons",
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      h("button.primary", { disabled: isBusy }, verb),
    );
    const refusal = h("p.problem", { role: "alert", hidden: !problem }, problem);
    render(dialog, h("form", { key, onsubmit }, h("h2", title), fields, refusal, buttons));
  }

  show({});
  dialog.showModal();
}
