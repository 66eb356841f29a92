// What every page has above it: the sections, and whether the cluster can be seen.

import { get, setToken } from "../api.js";
import { h } from "../dom.js";
import { clock } from "../format.js";
import { ask, field } from "./dialog.js";

const SECTIONS = [
  ["Cluster", "", "topic"],
  ["Groups", "groups", "group"],
  ["Timeline", "timeline"],
  ["ZooKeeper", "zookeeper"],
];

const isLockedOut = (failure) => failure?.status === 401;

export function header({ summary, failure, section }) {
  const tab = ([title, ...own]) =>
    h("a", { href: `#/${own[0]}`, "aria-current": own.includes(section) && "page" }, title);
  let [tone, state] = summary?.seen_at ? ["good", "Live"] : ["warn", "Connecting"];
  if (failure || summary?.problem) [tone, state] = ["bad", "Unreachable"];
  if (isLockedOut(failure)) [tone, state] = ["warn", "Locked"];
  return [
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "kafkalite"),
    h("nav", SECTIONS.map(tab)),
    h(
      ".connection",
      h("span.address.mono", { title: summary?.bootstrap }, summary?.bootstrap),
      summary?.access === "read-only" && h("span.pill", "Read-only"),
      isLockedOut(failure)
        ? h("button", { onclick: () => unlock("Enter the token") }, "Enter the token")
        : summary?.access === "locked" &&
          h("button", { onclick: () => unlock("Unlock changes") }, "Unlock changes"),
      h("span.pill.dot", { class: tone }, state),
    ),
  ];
}

export function banner({ summary, failure }) {
  if (isLockedOut(failure)) return h(".banner.mild", h("p", failure.message));
  if (!failure && !summary?.problem) {
    return summary?.limitation ? h(".banner.mild", h("p", summary.limitation)) : null;
  }
  const seen = summary?.seen_at && `What follows is how it looked at ${clock(summary.seen_at)}. `;
  return h(
    ".banner",
    h("h2", failure?.message ?? "The cluster is unreachable"),
    h("p", failure ? "Check that kl-ui or kl-cluster is still running." : summary.problem),
    h("p", seen, "This page keeps trying."),
  );
}

function unlock(title) {
  const input = h("input", { name: "token", type: "password", required: true });
  ask(title, "Unlock", field("The dashboard’s token", input), async ({ token }) => {
    setToken(token);
    if ((await get("summary")).access !== "write") throw new Error("That is not the token.");
    return "This tab is unlocked.";
  });
}
