"""The text of docs/sql/functions.md, from the functions' signatures and docstrings."""

import textwrap

from kafkalite.sql._functions import SECTIONS
from kafkalite.sql._functions.signatures import LETTERS


def letters():
    meanings = {}
    for letter, (meaning, _) in LETTERS.items():
        meanings.setdefault(meaning, []).append(f"`{letter}`")
    return [(", ".join(names), meaning) for meaning, names in meanings.items()]


def entry(function):
    description = function.description
    if function.kind == "aggregate" and not hasattr(function.overloads[0].implementation, "remove"):
        description += " For streams only."
    examples = [f"{call}  -- {result}" for call, result in function.examples]
    code = "\n".join([*function.signatures, "", *examples])
    prose = textwrap.fill(description, 100, break_on_hyphens=False)
    return f"### {function.name}\n\n{prose}\n\n```\n{code}\n```\n"


def functions():
    index, entries = [], []
    for section in SECTIONS:
        names = sorted(section.functions)
        links = ", ".join(f"[{name}](#{name.lower()})" for name in names)
        index.append(f"| {section.title} | {links} |\n")
        entries += [f"## {section.title}\n", *(entry(section.functions[name]) for name in names)]
    return "\n".join(["| Kind | Functions |\n| --- | --- |\n" + "".join(index), *entries])
