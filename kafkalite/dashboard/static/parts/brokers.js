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
  const isAwaited = broker.is_registered && broker.state === "paused";
  return h(
    "article.broker",
    { ...hue(broker.id), class: tone, "aria-label": `Broker ${broker.id}` },
    h(
      "header",
      chip(broker.id),
      h("h3", `Broker ${broker.id}`),
      h("span.pill.dot", { class: tone }, state),
    ),
    h(
      ".where",
      h("span", { class: !isAwaited && "mono" }, isAwaited ? "Session still open" : broker.address),
      broker.is_controller && h("span.pill.controller", "Controller"),
    ),
    h(
      "dl",
      h("div", h("dt", "Leads"), h("dd", number(broker.leads))),
      h(
        "div",
        h("dt", "In sync"),
        h("dd", number(broker.in_sync), h("small", ` of ${number(broker.replicas)}`)),
      ),
    ),
    app.summary.controls_brokers &&
      h(
        ".buttons",
        actions(broker).map((each) => button(app, broker, each)),
      ),
  );
}

function actions({ state }) {
  if (state === "stopped") return ["start"];
  return ["kill", state === "paused" ? "resume" : "pause"];
}

function button(app, broker, action) {
  const key = `${action} ${broker.id}`;
  async function onclick() {
    pending.add(key);
    app.draw();
    try {
      await post("broker", { broker: broker.id, action });
    } catch (error) {
      toast(error.message, "bad");
    }
    pending.delete(key);
  }
  const props = { key, onclick, disabled: pending.has(key), class: action };
  return h("button", props, LABELS[action]);
}
