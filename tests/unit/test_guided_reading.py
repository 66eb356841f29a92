"""The guided reading names functions and tests, which must be where its links say."""

import re

from tests.support.generated_docs import DOCS

PAGE = DOCS / "learn/how-kafka-works.md"
TEXT = PAGE.read_text()


def test_each_name_is_defined_in_the_file_that_it_links_to():
    files = dict(re.findall(r"^\[(\w+)\]: (\S+)$", TEXT, re.MULTILINE))
    links = re.findall(r"\[`(\w+)`\]\[(\w+)\]", TEXT)
    assert {label for _, label in links} == set(files)
    missing = [
        (name, files[label])
        for name, label in links
        if not re.search(rf"(def|class) {name}\b", (PAGE.parent / files[label]).read_text())
    ]
    assert missing == []


def test_each_step_links_to_code_and_to_a_test():
    steps = re.findall(r"^\d\. .*\n(?:   .*\n)+", TEXT, re.MULTILINE)
    assert len(steps) > 20
    assert [step for step in steps if "Code: [" not in step or "Test: [" not in step] == []
