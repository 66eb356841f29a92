"""A topology's description as a tree of text, or as a Mermaid flowchart."""

from collections.abc import Iterator
from typing import Any

Description = dict[str, Any]
Step = dict[str, Any]


def as_text(topology: Description, *, with_tasks: bool) -> str:
    """How many tasks there are depends on the topics, so only a deployed topology knows."""
    lines = [f"Application {topology['id']}"]
    for part in _writers_first(topology["subtopologies"]):
        tasks = f", {part['tasks']} task{'s' * (part['tasks'] != 1)}" if with_tasks else ""
        tasks = ", global: every worker runs it" if part["global"] else tasks
        lines += ["", f"Sub-topology {part['name']}{tasks}"]
        lines += (f"  {line}" for line in _Tree(part["steps"]).lines())
    return "\n".join(lines)


def _writers_first(parts: list[Description]) -> list[Description]:
    ordered: list[Description] = []
    seen = set()

    def add(part: Description) -> None:
        if part["name"] not in seen:
            seen.add(part["name"])
            for other in parts:
                if _topics(other, "sink") & _topics(part, "source"):
                    add(other)
            ordered.append(part)

    for part in sorted(parts, key=lambda part: not part["global"]):
        add(part)
    return ordered


def _topics(part: Description, kind: str) -> set[str]:
    return {step["topic"] for step in part["steps"] if step["kind"] == kind and "topic" in step}


class _Tree:
    """Records flow down. A step with several inputs is drawn once, and numbered for the others."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        here = {step["id"] for step in steps}  # A global table's steps are elsewhere.
        self._inputs = {s["id"]: [key for key in s["inputs"] if key in here] for s in steps}
        self._meetings = [key for key, inputs in self._inputs.items() if len(inputs) > 1]
        self._arrivals: list[object] = []

    def lines(self) -> Iterator[str]:
        for step in self._steps:
            if not self._inputs[step["id"]]:
                yield from self._below(step, "", "")

    def _below(self, step: Step, first: str, indent: str) -> Iterator[str]:
        while True:  # A straight run of steps is not indented, however long it is.
            key, label = step["id"], _label(step)
            label += "".join(f" with {s}" for s in step["inputs"] if s not in self._inputs[key])
            if key in self._meetings:
                number = self._meetings.index(key) + 1
                self._arrivals.append(key)
                if self._arrivals.count(key) < len(self._inputs[key]):
                    yield f"{first}to [{number}] below"
                    return
                label = f"[{number}] {label}"
            yield first + label
            after = [each for each in self._steps for source in each["inputs"] if source == key]
            if len(after) != 1:
                break
            step = after[0]
            first = indent = indent or "  "
        indent = indent or "  "
        for index, each in enumerate(after, 1):
            is_last = index == len(after)
            branch, trunk = ("`- ", "   ") if is_last else ("|- ", "|  ")
            yield from self._below(each, indent + branch, indent + trunk)


def _label(step: Step) -> str:
    details = [f"{name} {step[name]}" for name in ("topic", "pattern", "store") if step.get(name)]
    if step.get("versioned"):
        details.append("versioned")
    if step.get("topics"):
        details.append(f"now {', '.join(step['topics'])}")
    if step.get("chooses_topic"):
        details.append("topic chosen for each record")
    return f"{step['kind']} ({', '.join(details)})" if details else step["kind"]


def as_mermaid(topology: Description) -> str:
    parts = topology["subtopologies"]
    steps = [step for part in parts for step in part["steps"]]
    nodes = {step["id"]: f"step{number}" for number, step in enumerate(steps)}
    lines = ["flowchart TD"]
    for number, part in enumerate(parts):
        lines.append(f"  subgraph part{number}[{_quoted(part['name'])}]")
        lines += (f"    {nodes[step['id']]}[{_quoted(_label(step))}]" for step in part["steps"])
        lines.append("  end")
    for step in steps:
        lines += (f"  {nodes[source]} --> {nodes[step['id']]}" for source in step["inputs"])
        if step["inputs"] and step.get("topic"):
            readers = [s for s in steps if not s["inputs"] and s.get("topic") == step["topic"]]
            lines += (f"  {nodes[step['id']]} -.-> {nodes[each['id']]}" for each in readers)
    return "\n".join(lines)


def _quoted(text: str) -> str:
    plain = (c if c.isalnum() or c in " ,.()-_" else f"#{ord(c)};" for c in text)
    return f'"{"".join(plain)}"'
