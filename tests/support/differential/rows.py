"""The docs' tables of differences from Kafka, and how a test says which rows it shows."""

import re

from tests.support.generated_docs import DOCS

NOT_COMPARED = " †"


def shows(*rows):
    def mark(test):
        test.rows = rows
        return test

    return mark


def documented():
    """Each row's cells."""
    text = (DOCS / "reference/differences.md").read_text()
    rows = []
    for title in "Different defaults", "Different behaviour":
        section = re.search(rf"^## {title}\n(.*?)^## ", text, re.DOTALL | re.MULTILINE)[1]
        for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE):
            lines = table.splitlines()[2:]
            rows += [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return rows
