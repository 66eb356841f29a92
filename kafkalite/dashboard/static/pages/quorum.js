import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { chip, empty, hue, panel, table } from "../parts/widgets.js";

const TONES = { leader: "good", prospective: "warn", candidate: "warn", learner: "warn" };
const OWN_VIEWS =
  "Each voter speaks for itself. A box is one of its newest entries, with the term that wrote it. " +
  "A dashed one is not yet known to be committed.";
const LEADERS_VIEW = "This is the leader’s view, which has only the length of the others’ logs.";

export function quorumPage() {
  let quorum;

  async function load() {
    quorum = await get("quorum");
  }

  function row(voter) {
    const unknown = quorum.is_own_view ? h("span.pill.dot.bad", "not answering") : "–";
    return [
      chip(voter.id),
      voter.role ? h("span.pill.dot", { class: TONES[voter.role] }, voter.role) : unknown,
      number(voter.term),
      voter.voted_for == null ? "–" : chip(voter.voted_for),
      number(voter.commit_index),
      number(voter.last_index),
      h(".entries", voter.last_terms.map(entryOf(voter))),
    ];
  }

  function view() {
    if (!quorum.rows.length) {
      return panel("Quorum", null, empty("No quorum", "Try kl-cluster up --kraft."));
    }
    const headings = ["Voter", "Role", "Term#", "Voted for", "Committed#", "Last entry#", "Log"];
    const note = h(".notes", h("p", quorum.is_own_view ? OWN_VIEWS : LEADERS_VIEW));
    return h(".wide", panel("Quorum", null, table(headings, quorum.rows.map(row)), note));
  }

  return { load, view };
}

const entryOf = (voter) => (term, place) => {
  const index = voter.last_index - voter.last_terms.length + place + 1;
  const state = { class: index > voter.commit_index && "uncommitted", title: `Entry ${index}` };
  return h("span.chip", { ...hue(term), ...state }, term);
};
