import { kept } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { bytes, count } from "../format.js";
import { partitionTable } from "../parts/partitions.js";
import { recordBrowser } from "../parts/record-browser.js";
import { askSend } from "../parts/send.js";
import { changeButton, nothing, pager, panel, wrapped } from "../parts/widgets.js";

export function topicPage(app, name) {
  const selection = kept({ page: 0, size: 8 });
  const records = recordBrowser(app, name);
  let partitions;

  async function load() {
    partitions = await get("partitions", { ...selection, name });
    if (partitions.total) records.load();
  }

  function view() {
    const { rows, total } = partitions;
    if (!total) return [h(".title", h("h1", name)), nothing(app, "There is no such topic", "")];
    const facts = [count(total, "partition"), `replication factor ${rows[0].replicas.length}`];
    if (rows.length === total && rows.every((row) => row.size != null)) {
      facts.push(bytes(rows.reduce((sum, row) => sum + row.size, 0)));
    }
    return [
      h(
        ".title",
        h("h1", wrapped(name)),
        h("p", facts.join(" · ")),
        changeButton(app, "Send a record", () => askSend(app, name, records.restart)),
      ),
      panel(
        "Partitions",
        null,
        partitionTable(app.summary.brokers, rows),
        pager(app, selection, partitions),
      ),
      records.view(),
    ];
  }

  return { load, view };
}
