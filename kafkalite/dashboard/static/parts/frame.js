// What every page has above it: the sections, and whether the cluster can be seen.

import { readAddress } from "../address.js";
import { get, setToken } from "../api.js";
import { h } from "../dom.js";
import { clock } from "../format.js";
import { SECTIONS } from "../sections.js";
import { ask, field } from "./dialog.js";

const isLockedOut = (failure) => failure?.status === 401;

const isUnreachable = (summary) => summary?.is_current === false && summary.verdict.tone === "bad";

export function header({ summary, failure, section }) {
  function tab(each) {
    const href = `#/${Object.keys(each.pages)[0]}`;
    const title = (summary?.is_kraft && each.kraftTitle) || each.title;
    return title && h("a", { href, "aria-current": each === section && "page" }, title);
  }
  let [tone, state] = summary?.is_current ? ["good", "Live"] : ["warn", "Connecting"];
  if (failure || isUnreachable(summary)) [tone, state] = ["bad", "Unreachable"];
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

/** `pageFailure` is why the page itself could not be loaded. */
export function banner({ summary, failure }, pageFailure) {
  if (isLockedOut(failure)) return h(".banner.mild", h("p", failure.message));
  const retrying = "This page keeps trying.";
  const outage = (title, ...lines) =>
    h(
      ".banner",
      h("h2", title),
      lines.map((line) => line && h("p", line)),
    );
  if (failure) {
    return outage(failure.message, `Check that kl-ui or kl-cluster is still running. ${retrying}`);
  }
  const seen = summary?.seen_at ? `Greyed parts are how it looked at ${clock(summary.seen_at)}. ` : "";
  return [
    isUnreachable(summary) && outage("The cluster is unreachable", summary.problem, seen + retrying),
    zookeeperBanner(summary ?? {}),
    pageFailure && h(".banner", h("p", pageFailure.message, " ", retrying)),
    summary?.limitation && h(".banner.mild", h("p", summary.limitation)),
  ];
}

function zookeeperBanner({ zookeeper, verdict }) {
  // The cluster page has it as its headline.
  if (!zookeeper || (!readAddress().page && verdict.headline === zookeeper.headline)) return null;
  const { tone, headline, explanation } = zookeeper;
  return h(".banner", { class: tone === "warn" && "mild" }, h("h2", headline), h("p", explanation));
}

function unlock(title) {
  const input = h("input", { name: "token", type: "password", required: true });
  ask(title, "Unlock", field("The dashboard’s token", input), async ({ token }) => {
    setToken(token);
    if ((await get("summary")).access !== "write") throw new Error("That is not the token.");
    return "This tab is unlocked.";
  });
}
