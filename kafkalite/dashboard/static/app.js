// Chooses the page from the address, and keeps it fresh.
//
// A page is made by a function of (app, name). It has load(), which fetches what it shows, and
// view(), which describes it.

import { readAddress } from "./address.js";
import { get, setToken } from "./api.js";
import { h, render } from "./dom.js";
import { clusterPage } from "./pages/cluster.js";
import { groupPage } from "./pages/group.js";
import { groupsPage } from "./pages/groups.js";
import { timelinePage } from "./pages/timeline.js";
import { topicPage } from "./pages/topic.js";
import { znodesPage } from "./pages/znodes.js";
import { banner, header } from "./parts/frame.js";

const INTERVAL_MS = 500;
const TOKEN_PREFIX = "#token=";
const PAGES = new Map([
  ["topic", topicPage],
  ["groups", groupsPage],
  ["group", groupPage],
  ["timeline", timelinePage],
  ["zookeeper", znodesPage],
]);

const app = { summary: null, failure: null, section: "", draw, refresh };
let current;
let leaving = new AbortController();

function draw() {
  const main = document.getElementById("page");
  render(document.getElementById("top"), header(app));
  render(document.getElementById("banner"), banner(app));
  main.classList.toggle("stale", Boolean(app.failure || app.summary?.problem));
  const isReady = app.summary?.seen_at && current.hasLoaded;
  render(main, isReady && h(".page", { key: current }, current.page.view()));
}

/** One load at a time, so that a slow answer cannot overwrite a newer one. */
async function refresh() {
  const mine = current;
  mine.isWanted = true;
  if (mine.isLoading) return;
  mine.isLoading = true;
  while (mine.isWanted) {
    mine.isWanted = false;
    try {
      await mine.page.load();
      mine.hasLoaded = true;
    } catch {
      break; // The banner says so, once the summary has failed too.
    }
    draw();
  }
  mine.isLoading = false;
}

function navigate() {
  if (location.hash.startsWith(TOKEN_PREFIX)) {
    setToken(location.hash.slice(TOKEN_PREFIX.length));
    history.replaceState(null, "", "#/"); // off the screen, and out of links that are copied
  }
  const { page: section, name } = readAddress();
  leaving.abort();
  leaving = new AbortController();
  app.signal = leaving.signal;
  app.section = PAGES.has(section) ? section : "";
  current = { page: (PAGES.get(section) ?? clusterPage)(app, name) };
  scrollTo(0, 0);
  refresh();
}

async function poll() {
  if (!document.hidden) {
    if (!current.isLoading) refresh();
    try {
      [app.summary, app.failure] = [await get("summary"), null];
    } catch (error) {
      app.failure = error;
    }
  }
  setTimeout(poll, INTERVAL_MS);
  draw();
}

addEventListener("hashchange", navigate);
navigate();
poll();
