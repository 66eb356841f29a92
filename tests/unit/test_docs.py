import re

import pytest

from tests.support.generated_docs import BLOCK, DOCS, TABLES, regenerated

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]


def test_every_generated_table_is_in_the_docs_and_is_current():
    used = [match[2] for page in PAGES for match in BLOCK.finditer(page.read_text())]
    assert sorted(used) == sorted(TABLES)
    for page in PAGES:
        assert page.read_text() == regenerated(page), "run: python -m tests.support.generated_docs"


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Those that GitHub gives its headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, DOCS.parent / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readmes_examples_are_those_that_are_run():
    test, application = re.findall(r"```python\n.*?```", PAGES[0].read_text(), re.DOTALL)
    assert test in (DOCS / "apps/testing.md").read_text()
    assert application in (DOCS / "streams/guide.md").read_text()


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [
        page.name for page in PAGES[1:] if f"({page.relative_to(DOCS.parent)})" not in readme
    ] == []


def test_the_docker_page_names_the_zookeeper_that_the_compose_files_use():
    files = [DOCS / "operate/docker.md", *DOCS.parent.glob("docker/compose*.yaml")]
    images = [re.findall(r"image: (zookeeper:[\d.]+)", file.read_text()) for file in files]
    assert [each for each in images if each] == [images[0]] * 3
