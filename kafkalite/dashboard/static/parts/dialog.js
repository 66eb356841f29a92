// Asking for a change, and saying how it went.

import { h, render } from "../dom.js";
import { problem } from "./widgets.js";

const TOAST_MS = 6000;
const dialog = document.getElementById("dialog");
let toastTimer;
let abandon = () => {};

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

export function closeDialog() {
  abandon();
  dialog.close();
}

/**
 * Gives the form. `submit(values, signal, plan)` returns what to say, or throws to keep the form
 * open. The signal is aborted if the form is closed first.
 *
 * `fields` may be a function of the values. One that does not apply is then left out, since a
 * hidden one could refuse the form unseen. With `preview`, the form is sent only once the plan
 * from `preview.load(values, signal)` is on the screen, as `preview.view(plan)`.
 */
export function ask(title, verb, fields, submit, preview) {
  const key = Symbol();
  const state = { values: {}, plan: null, isBusy: false, isEdited: false, refusal: null };
  let call = new AbortController();

  function show(changes) {
    const { values, plan, isBusy, refusal } = Object.assign(state, changes);
    const buttons = h(
      ".buttons",
      h("button", { type: "button", onclick: closeDialog }, "Cancel"),
      h("button.primary", { disabled: isBusy || (preview && !plan) }, isBusy ? "Waiting…" : verb),
    );
    const body = typeof fields === "function" ? fields(values) : fields;
    const form = [h("h2", title), body, plan && preview.view(plan), problem(refusal), buttons];
    render(dialog, h("form", { key, onsubmit, oninput }, form));
  }

  const read = () => Object.fromEntries(new FormData(dialog.firstChild));

  /** Only the latest call's outcome counts, and none once the form has closed. */
  async function attempt(work, onSuccess) {
    call.abort();
    const { signal } = (call = new AbortController());
    try {
      const result = await work(read(), signal);
      if (!signal.aborted) onSuccess(result);
    } catch (error) {
      if (signal.aborted) return;
      state.isBusy = false;
      if (state.isEdited) oninput(); // or the old plan would be sent with the new values
      show({ refusal: error.message });
    }
  }

  function oninput() {
    if (state.isBusy) return void (state.isEdited = true);
    call.abort();
    show({ values: read(), plan: null, isEdited: false, refusal: null });
    if (!preview) return;
    const invalid = dialog.querySelector(":is(input, select):invalid");
    if (!invalid) attempt(preview.load, (plan) => show({ plan }));
    else if (!invalid.validity.valueMissing) show({ refusal: invalid.validationMessage });
  }

  function onsubmit(event) {
    event.preventDefault();
    show({ isBusy: true, refusal: null });
    attempt(
      (values, signal) => submit(values, signal, state.plan),
      (message) => {
        state.isBusy = false;
        closeDialog();
        if (message) toast(message);
      },
    );
  }

  abandon = () => {
    call.abort();
    if (state.isBusy) toast("Cancelled. What had already reached a broker may still take effect.");
    state.isBusy = false;
  };
  dialog.oncancel = abandon; // the Escape key
  show({});
  dialog.showModal();
  oninput();
  return dialog.firstChild;
}
