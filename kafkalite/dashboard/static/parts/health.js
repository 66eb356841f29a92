// The verdict on the whole cluster, and its throughput.

import { h } from "../dom.js";
import { bytes, count, number } from "../format.js";

const SECONDS = 60;

export function verdict(summary) {
  const { brokers, internal_partitions: internal } = summary;
  const { tone, headline, explanation } = summary.verdict;
  const up = brokers.filter((broker) => broker.state === "up").length;
  const facts = brokers.length ? [`${up} of ${count(brokers.length, "broker")} up`] : [];
  if (summary.is_current) {
    const ofThem = internal ? ` (${number(internal)} internal)` : "";
    facts.push(count(summary.topics, "topic"), count(summary.partitions, "partition") + ofThem);
  }
  // The explanation has a line even when it is empty, so that the buttons below do not jump.
  return h(
    ".verdict",
    h(".title", h("h1.dot", { class: tone }, headline), h("p", facts.join(" · "))),
    h("p.explanation", explanation),
  );
}

export function throughput({ records_per_second: records, bytes_per_second: size, history }) {
  const peak = Math.max(1, ...history.map(([, rate]) => rate)) * 1.15;
  // The line has gaps where nothing was measured.
  const runs = [[]];
  for (const [age, rate] of history) {
    if (rate == null) runs.push([]);
    else runs.at(-1).push([SECONDS - age, 1 - rate / peak]);
  }
  function paths(points) {
    const line = `M${points.join("L")}`;
    return [h("path.area", { d: `${line}V1.03H${points[0][0]}Z` }), h("path.line", { d: line })];
  }
  return h(
    "article.throughput",
    h("header", h("h3", "Throughput"), h("span", "last minute")),
    records == null
      ? h("p", h("strong", "–"), " not measured")
      : h("p", h("strong", number(records)), " records/s", size != null && ` · ${bytes(size)}/s`),
    h(
      "svg",
      { viewBox: `0 0 ${SECONDS} 1.03`, preserveAspectRatio: "none", "aria-hidden": "true" },
      runs.filter((points) => points.length > 1).map(paths),
    ),
  );
}
