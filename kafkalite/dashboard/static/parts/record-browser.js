// Browsing, searching and tailing one topic.

import { kept } from "../address.js";
import { post } from "../api.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { placeOf, recordList } from "./record-list.js";
import { NO_TERMS, isNarrowed, searchForm, toQuery } from "./record-search.js";
import { empty, panel, problem } from "./widgets.js";

const MAX_RECORDS = 500;
const MAX_NOTES = 8;

const sizeOf = (spans = {}) =>
  Object.values(spans).reduce((sum, [start, stop]) => sum + stop - start, 0);

const withoutRepeats = (records) => [...new Map(records.map((r) => [placeOf(r), r])).values()];

export function recordBrowser(app, topic) {
  const terms = kept({ ...NO_TERMS, tail: false });
  const leaving = app.signal;
  const form = searchForm(terms, search);
  let state;

  /** `shown` stays on the screen until the answer comes, so that open rows stay open. */
  function start(shown = []) {
    state?.replaced.abort();
    const replaced = new AbortController();
    state = {
      query: { topic, ...toQuery(terms) },
      replaced,
      signal: AbortSignal.any([leaving, replaced.signal]),
      records: shown,
      details: new Map(),
      skipped: 0,
      dropped: 0,
      left: null,
      ends: null,
      held: {},
      problems: [],
      tailProblems: [],
      notes: [],
      unread: [],
    };
    return lookFurther();
  }

  /** Gives nothing if it failed, or if the search has begun again. */
  async function ask(mine, place, problems) {
    try {
      const body = { ...mine.query, topic_id: mine.topicId, ...place };
      const page = await post("records", body, mine.signal);
      if (mine !== state) return;
      if ((mine.topicId ??= page.topic_id) !== page.topic_id) return void start();
      mine[problems] = page.problems;
      mine.notes = [...new Set([...mine.notes, ...page.notes])].slice(-MAX_NOTES);
      mine.unread = [...new Set([...mine.unread, ...page.unread])].slice(-MAX_NOTES);
      return page;
    } catch (error) {
      mine[problems] = [error.message];
    }
  }

  async function lookFurther({ quietly } = {}) {
    const mine = state;
    mine.isLooking = true;
    if (app.summary && !quietly) app.draw();
    const page = await ask(mine, { left: mine.left }, "problems");
    if (page) {
      mine.records = withoutRepeats([...(mine.ends ? mine.records : []), ...page.records]);
      mine.dropped += mine.records.splice(0, mine.records.length - MAX_RECORDS).length;
      mine.left = page.left;
      mine.ends = { ...page.ends, ...mine.ends };
      Object.assign(mine.held, page.held);
    }
    mine.isLooking = false;
    app.draw();
  }

  async function follow(mine) {
    const page = await ask(mine, { after: mine.ends }, "tailProblems");
    if (!page) return;
    const hasReturned = mine.left?.unknown.some((index) => index in page.ends);
    const hasSettled = mine.records.some(
      ({ state, partition, offset }) =>
        (state === "open" || state === "held-back") &&
        !page.left?.unknown.includes(partition) &&
        !(page.held[partition]?.[0] <= offset),
    );
    if (hasReturned || hasSettled) return start(mine.records);
    mine.records = withoutRepeats([...page.records, ...mine.records]);
    mine.dropped += mine.records.splice(MAX_RECORDS).length;
    mine.held = page.held;
    mine.ends = page.ends;
    if (!page.problems.length) mine.skipped += sizeOf(page.left?.spans);
    else {
      // What could not be read is asked for again.
      for (const [index, [first]] of Object.entries(page.left?.spans ?? {})) {
        mine.ends[index] = first;
      }
    }
  }

  async function load() {
    if (!state) return start();
    const mine = state;
    if (mine.isLooking || mine.isFollowing) return;
    // The topic may only just have been created, or its leader may have been slow for a moment.
    const isStuck = !mine.ends || (mine.left && mine.problems.length && !mine.records.length);
    if (isStuck) await lookFurther({ quietly: true });
    if (mine !== state || !mine.ends || mine.isLooking) return;
    mine.isFollowing = true;
    if (terms.tail) await follow(mine);
    else await ask(mine, { left: {} }, "tailProblems"); // Is it still the same topic?
    mine.isFollowing = false;
    app.draw();
  }

  function search(given) {
    Object.assign(terms, given, { tail: terms.tail && given.order === "newest" });
    start();
  }

  function toggleTail() {
    terms.tail = !terms.tail;
    if (terms.tail) {
      terms.order = "newest";
      start(state.records);
    }
    app.draw();
  }

  /** `kind` is "whole" or "raw", or null for the record as the list has it. */
  async function showDetail(record, kind) {
    const { details, query, topicId, signal } = state;
    const { partition, offset } = record;
    const detail = { kind };
    details.set(placeOf(record), detail);
    try {
      const place = { partition, offset, topic_id: topicId, read_committed: false };
      const body = { ...query, ...place, is_raw: kind === "raw" };
      if (kind) detail.record = await post("record", body, signal);
    } catch (error) {
      Object.assign(detail, { kind: null, problem: error.message });
    }
    app.draw();
  }

  function view() {
    const { records, details, left, isLooking } = state;
    const problems = [...new Set([...state.problems, ...state.tailProblems])];
    const tail = { "aria-pressed": String(terms.tail), onclick: toggleTail };
    return panel(
      "Records",
      h("button.toggle", tail, "Tail"),
      form(),
      h(
        ".notes",
        [...problems, ...state.unread].map(problem),
        [...heldBack(), ...state.notes].map((note) => h("p", note)),
      ),
      records.length ? recordList(records, details, showDetail) : nothing(problems),
      h(
        "footer",
        h("span", progress()),
        left && h("button", { disabled: isLooking, onclick: () => lookFurther() }, "Look further"),
      ),
    );
  }

  function heldBack() {
    const held = Object.entries(state.held);
    if (!held.length || !state.query.read_committed) return [];
    const [index, [first]] = held[0];
    const others = held.length > 1 ? `, and ${count(held.length - 1, "more partition")}` : "";
    return [
      `An open transaction holds back partition ${index} from offset ${number(first)} on${others}.`,
    ];
  }

  function nothing(problems) {
    if (problems.length) return empty("Not known", "This page keeps trying.");
    if (state.isLooking) return empty("Reading…", "");
    if (state.left) return empty("No match so far", "There is more of the topic to look through.");
    if (state.unread.length) return empty("Not known", "Not every record could be read.");
    const advice = terms.tail ? "New ones will appear here." : "Tail waits for new ones.";
    if (isNarrowed(terms)) return empty("No match", advice);
    const isHiding = state.notes.length || heldBack().length;
    return empty(isHiding ? "No records to show" : "No records", advice);
  }

  function progress() {
    const { records, left, skipped, dropped } = state;
    const { spans, late, unknown = [] } = left ?? {};
    return [
      `${count(records.length, "record")} shown`,
      sizeOf(spans) && `${number(sizeOf(spans))} not looked at yet`,
      sizeOf(late) && `${number(sizeOf(late))} newer not yet checked for late arrivals`,
      unknown.length && `${count(unknown.length, "partition")} not read yet`,
      skipped && `${number(skipped)} passed over to keep up`,
      dropped && `${number(dropped)} dropped from the list`,
    ]
      .filter(Boolean)
      .join(" · ");
  }

  return { load, view, restart: () => terms.tail || start(state.records) };
}
