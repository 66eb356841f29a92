// Draws an application's steps, from its sources down to its sinks.
//
// Steps stand in layers of equal cells, with a strip of lines between each two. So a step may be as
// tall as its text needs, and nothing has to be measured.

import { link } from "../address.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { wrapped } from "./widgets.js";

export const topology = ({ subtopologies }) => h(".topology", subtopologies.map(subtopology));

function subtopology({ name, tasks, global: isGlobal, steps }) {
  const layers = arrange(steps);
  const widest = Math.max(...layers.map((layer) => layer.length));
  const size = isGlobal ? "a copy in every worker" : count(tasks, "task");
  const rows = layers.map((layer, depth) => [
    depth > 0 && lines(layer),
    h(".layer", layer.map(cell)),
  ]);
  return h(
    "figure",
    { "--cells": widest },
    h("figcaption", h("strong", wrapped(name)), " ", h("small", size)),
    h(".scroll.wide", h(".graph", rows)),
  );
}

/** Layers of cells. A line that skips a layer has a cell there, with no step, to pass through. */
function arrange(steps) {
  const cells = new Map(steps.map((step) => [step.id, { step, above: [] }]));
  for (const cell of cells.values()) cell.globals = cell.step.inputs.filter((id) => !cells.has(id));
  const inputs = ({ step }) => [...new Set(step.inputs)].map((id) => cells.get(id)).filter(Boolean);
  const depthOf = (cell) => (cell.depth ??= Math.max(-1, ...inputs(cell).map(depthOf)) + 1);
  const all = [...cells.values()];
  all.forEach(depthOf);
  for (const source of all.filter((cell) => !cell.depth)) {
    const readers = all.filter((cell) => inputs(cell).includes(source));
    if (readers.length) source.depth = Math.min(...readers.map((cell) => cell.depth)) - 1;
  }

  const layers = [];
  const add = (cell) => (layers[cell.depth] ??= []).push(cell);
  for (const cell of all) {
    add(cell);
    for (let from of inputs(cell)) {
      while (from.depth + 1 < cell.depth) {
        if (!from.below) add((from.below = { depth: from.depth + 1, above: [from] }));
        from = from.below;
      }
      cell.above.push(from);
    }
  }

  // Each goes under its inputs, so that few lines cross.
  const wish = ({ above }) =>
    above.length ? above.reduce((sum, { x }) => sum + x, 0) / above.length : 1;
  for (const layer of layers) {
    layer.sort((a, b) => wish(a) - wish(b));
    layer.forEach((cell, index) => (cell.x = (index + 0.5) / layer.length));
  }
  return layers;
}

function lines(layer) {
  const curve = (from, to) => `M${from.x} 0C${from.x} .6 ${to.x} .4 ${to.x} 1`;
  const curves = layer.flatMap((to) => to.above.map((from) => curve(from, to)));
  const box = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" };
  return h("svg", box, h("path", { d: curves.join("") }));
}

const topicLink = (topic) => h("a.mono", { href: link("topic", topic) }, wrapped(topic));

function cell({ step, globals }) {
  if (!step) return h(".cell.passing");
  const { kind, name, topic, store, late, inputs } = step;
  return h(
    ".cell",
    h(
      ".step",
      { class: topic ? "topic" : store && "stateful", "data-inputs": inputs.length },
      h("b", kind.replaceAll("-", " ")),
      name && name !== store && h("small", wrapped(name)),
      topic && topicLink(topic),
      step.pattern && h("small", "pattern ", h("span.mono", wrapped(step.pattern))),
      (step.topics ?? []).map(topicLink),
      step.chooses_topic && h("small", "topic chosen for each record"),
      store && h("small", "store ", h("span.mono", wrapped(store))),
      globals.map((id) => h("small", "reads ", h("span.mono", wrapped(id)))),
      late && h("small", "late records to ", topicLink(late)),
    ),
  );
}
