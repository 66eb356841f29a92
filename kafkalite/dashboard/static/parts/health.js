// The verdict on the whole cluster, and its throughput.

import { h } from "../dom.js";
import { bytes, count, number } from "../format.js";

const SECONDS = 60;

export function verdict(summary) {
  const { brokers, leaderless, under_replicated: behind } = summary;
  const up = brokers.filter((broker) => broker.state === "up").length;
  let [tone, text] = ["good", "Every replica is in sync"];
  if (up < brokers.length)
    [tone, text] = ["warn", `${count(brokers.length - up, "broker")} not answering`];
  if (behind) [tone, text] = ["warn", `${count(behind, "partition")} under-replicated`];
  if (leaderless) [tone, text] = ["bad", `${count(leaderless, "partition")} without a leader`];
  const facts = [
    `${up} of ${count(brokers.length, "broker")} up`,
    count(summary.topics, "topic"),
    count(summary.partitions, "partition"),
  ];
  const internal =
    summary.internal_partitions > 0 && ` (${number(summary.internal_partitions)} internal)`;
  return h(".title", h("h1.dot", { class: tone }, text), h("p", facts.join(" · "), internal));
}

export function throughput({ records_per_second: records, bytes_per_second: size, history }) {
  const peak = Math.max(1, ...history.map(([, rate]) => rate)) * 1.15;
  const points = history.map(([age, rate]) => `${SECONDS - age},${1 - rate / peak}`);
  const line = `M${points.join("L")}`;
  return h(
    "article.throughput",
    h("header", h("h3", "Throughput"), h("span", "last minute")),
    h("p", h("strong", number(records)), " records/s", size != null && ` · ${bytes(size)}/s`),
    h(
      "svg",
      { viewBox: `0 0 ${SECONDS} 1.03`, preserveAspectRatio: "none", "aria-hidden": "true" },
      points.length > 1 && [
        h("path.area", { d: `${line}V1.03H${SECONDS - history[0][0]}Z` }),
        h("path.line", { d: line }),
      ],
    ),
  );
}
