// Chooses the page from the address, and keeps it fresh.

import { readAddress } from "./address.js";
import { get, setToken } from "./api.js";
import { h, render } from "./dom.js";
import { closeDialog } from "./parts/dialog.js";
import { banner, header } from "./parts/frame.js";
import { empty } from "./parts/widgets.js";
import { SECTIONS } from "./sections.js";

const INTERVAL_MS = 500;
const TOKEN_PREFIX = "#token=";

// `signal` is aborted when the viewer leaves the page.
const app = { summary: null, failure: null, section: null, signal: null, draw, refresh };
let current;

function draw() {
  const main = document.getElementById("page");
  render(document.getElementById("top"), header(app));
  render(document.getElementById("banner"), banner(app, current.failure));
  main.classList.toggle("stale", Boolean(app.failure || current.failure));
  main.classList.toggle("unreachable", app.summary?.is_current === false);
  const content = app.summary && current.hasLoaded && current.page.view();
  const isWaiting = !content && !app.failure && !current.failure;
  render(main, content && h(".page", { key: current }, content), isWaiting && h(".waiting"));
}

/** One load at a time, so that a slow answer cannot overwrite a newer one. */
async function refresh() {
  const mine = current;
  mine.isWanted = true;
  if (mine.isLoading || !app.summary) return;
  mine.isLoading = true;
  while (mine.isWanted) {
    mine.isWanted = false;
    try {
      await mine.page.load();
      [mine.hasLoaded, mine.failure] = [true, null];
    } catch (error) {
      mine.failure = error;
    }
    draw();
  }
  mine.isLoading = false;
  mine.dueAt = performance.now() + (mine.page.intervalMs ?? 0);
}

const missingPage = () => ({ load() {}, view: () => empty("There is no such page", "") });

function navigate() {
  if (location.hash.startsWith(TOKEN_PREFIX)) {
    setToken(location.hash.slice(TOKEN_PREFIX.length));
    history.replaceState(null, "", "#/"); // off the screen, and out of links that are copied
  }
  closeDialog();
  current?.leaving.abort();
  const leaving = new AbortController();
  const { page, name } = readAddress();
  app.signal = leaving.signal;
  app.section = SECTIONS.find(({ pages }) => Object.hasOwn(pages, page));
  current = { leaving, dueAt: 0, page: (app.section?.pages[page] ?? missingPage)(app, name) };
  const tab = (app.summary?.is_kraft && app.section?.kraftTitle) || app.section?.title;
  document.title = [name || tab, "kafkalite"].filter(Boolean).join(" · ");
  scrollTo(0, 0);
  draw();
  refresh();
}

async function poll() {
  if (!document.hidden) {
    try {
      [app.summary, app.failure] = [await get("summary"), null];
    } catch (error) {
      app.failure = error;
    }
    if (!current.isLoading && performance.now() >= current.dueAt) refresh();
  }
  setTimeout(poll, INTERVAL_MS);
  draw();
}

addEventListener("hashchange", navigate);
navigate();
poll();
