"""The client table of docs/reference/compatibility.md, from the results of a whole run."""

import re
from dataclasses import dataclass

from tests.support.clients.roster import CLIENTS, Client
from tests.support.generated_docs import DOCS, markdown

PAGE = DOCS / "reference/compatibility.md"
BLOCK = re.compile(r"(<!-- results: clients -->\n).*?(<!-- end -->)", re.DOTALL)
COLUMNS = CODEC, GROUPS, ADMIN, TRANSACTIONS, COMPACTED, KILL = (
    "Codecs",
    "Groups",
    "Admin",
    "Transactions",
    "Compacted topic",
    "Killed leader",
)


@dataclass(eq=False)
class Case:
    """One test of one client."""

    client: Client
    column: str
    is_offered: bool
    passed: bool | None = None  # None until its test has run

    @property
    def is_pending(self):
        return self.is_offered and self.passed is None


def cell(cases):
    if any(case.is_offered and not case.passed for case in cases):
        return "**fails**"
    if all(case.is_offered for case in cases):
        return "passes"
    return "passes in part" if any(case.is_offered for case in cases) else "not offered"


def tables(cases, versions):
    results, gaps = [], []
    for client in CLIENTS:
        own = [case for case in cases if case.client is client]
        cells = [cell([case for case in own if case.column == column]) for column in COLUMNS]
        version = versions[client]
        results.append((client.name, version, *cells))
        for features, reason in client.lacks.items():
            gaps.append((f"{client.name} {version.split()[0]}", ", ".join(features), reason))
    return (
        markdown(("Client", "Version", *COLUMNS), results)
        + "\n"
        + markdown(("Client", "Does not offer", "Why"), gaps)
    )


def documented_version(client):
    return re.search(rf"^\| {client.name} \| (.+?) \|", BLOCK.search(PAGE.read_text())[0], re.M)[1]


def page_with(text):
    page, count = BLOCK.subn(lambda match: match[1] + text + match[2], PAGE.read_text())
    assert count == 1, f"{PAGE} has no place for the client table"
    return page
