// A card for each broker, with the buttons that break it.

import { post } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { toast } from "./dialog.js";
import { chip, hue } from "./widgets.js";

const STATES = {
  up: ["good", "Up"],
  silent: ["warn", "Not answering"],
  joining: ["warn", "Joining"],
  paused: ["warn", "Paused"],
  stopped: ["bad", "Down"],
  gone: ["bad", "Down"],
};
const LABELS = { kill: "Kill", pause: "Pause", resume: "Resume", start: "Restart" };
const pending = new Set();

export function brokerCard(app, broker) {
  const [tone, state] = STATES[broker.state];
  const isAwaited = broker.has_session && broker.state === "paused";
  const outOf = broker.replicas != null && h("small", ` of ${number(broker.replicas)}`);
  return h(
    "article.broker",
    { ...hue(broker.id), key: broker.id, class: tone, "aria-label": `Broker ${broker.id}` },
    h(
      "header",
      chip(broker.id),
      h("h3", `Broker ${broker.id}`),
      broker.is_controller && h("span.pill.controller", "Controller"),
      h("span.pill.dot", { class: tone }, state),
    ),
    h(
      "dl",
      h("div", h("dt", "Leads"), h("dd", number(broker.leads))),
      h("div", h("dt", "In sync"), h("dd", number(broker.in_sync), outOf)),
    ),
    h("p.where", { class: !isAwaited && "mono" }, isAwaited ? "Session still open" : broker.address),
    app.summary.controls_brokers && buttons(app, broker),
  );
}

/** Each keeps its place, so that a second click cannot land on another. */
function buttons(app, broker) {
  const isStopped = broker.state === "stopped";
  return h(
    ".buttons",
    button(app, broker, "kill", !isStopped),
    button(app, broker, broker.state === "paused" ? "resume" : "pause", !isStopped),
    button(app, broker, "start", isStopped),
  );
}

function button(app, broker, action, isPossible) {
  const key = `${action} ${broker.id}`;
  async function onclick(event) {
    if (event.detail > 1) return; // The rest of a double click would undo its start.
    pending.add(key);
    app.draw();
    try {
      await post("broker", { broker: broker.id, action });
    } catch (error) {
      toast(error.message, "bad");
    }
    pending.delete(key);
  }
  const disabled = !isPossible || pending.has(key) || app.summary.access !== "write";
  return h("button", { onclick, disabled, class: !disabled && action }, LABELS[action]);
}
