"""Tables in the docs that come from the code. `python -m tests.support.generated_docs` writes."""

import re
import textwrap
from pathlib import Path

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from tests.support import sql_reference

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def markdown(heading, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def names(setting):
    return ", ".join(f"`{name}`" for name, _ in setting.broker_names)


def default(setting):
    if setting.default == str(MAX_LONG):
        return "no limit"
    return f"`{setting.default}`" if setting.default else ""


def meaning(setting):
    """A setting's text names a page by its file alone, wherever that is in the manual."""

    def link(match):
        (page,) = DOCS.rglob(match[1])
        return f"(../{page.relative_to(DOCS)})"

    return re.sub(r"\(([\w-]+\.md)\)", link, setting.doc)


def paragraph(items):
    return textwrap.fill(", ".join(items) + ".", 100, break_on_hyphens=False) + "\n"


def apis():
    def versions(handler):
        return "-".join(map(str, sorted({handler.api.versions[0], handler.api.versions[-1]})))

    return paragraph(f"{each.api.name} ({versions(each)})" for each in HANDLERS.values())


def topic_settings():
    rows = [
        (f"`{s.topic_name}`", names(s), default(s), meaning(s))
        for s in config_keys.SETTINGS
        if s.topic_name and s.doc
    ]
    return markdown(("On a topic", "On a broker", "Default", "Meaning"), rows)


def broker_settings():
    rows = [
        (names(s), default(s), meaning(s))
        for s in config_keys.SETTINGS
        if s.doc and not s.topic_name
    ]
    return markdown(("Name", "Default", "Meaning"), rows)


def inert_settings():
    inert = [s for s in config_keys.SETTINGS if not s.doc]
    on_topics = paragraph(f"`{s.topic_name}`" for s in inert if s.topic_name)
    on_brokers = paragraph(names(s) for s in inert if s.broker_names)
    return f"On a topic:\n{on_topics}\nOn a broker:\n{on_brokers}"


TABLES = {
    "apis": apis,
    "topic-settings": topic_settings,
    "broker-settings": broker_settings,
    "inert-settings": inert_settings,
    "sql-letters": lambda: markdown(("Letter", "Stands for"), sql_reference.letters()),
    "sql-functions": sql_reference.functions,
}


def regenerated(page):
    return BLOCK.sub(lambda match: match[1] + TABLES[match[2]]() + match[3], page.read_text())


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        if (text := regenerated(page)) != page.read_text():
            page.write_text(text)
