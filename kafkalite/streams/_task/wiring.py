"""Builds a task's operators and connects them."""

from collections import defaultdict
from collections.abc import Callable
from typing import TypeAlias

from kafkalite.streams._graph import Step
from kafkalite.streams._operators.base import Operator, Rows, TaskContext
from kafkalite.streams._operators.moving import MovedSource
from kafkalite.streams._operators.topics import RepartitionSource
from kafkalite.streams._topology import Subtopology, Topology

Port: TypeAlias = Callable[[Rows], None]


def build_operators(topology: Topology, part: Subtopology, context: TaskContext) -> list[Operator]:
    """Each comes after those that feed it."""
    operators: list[Operator] = []
    ports: dict[Step, list[Port]] = defaultdict(list)
    members, written = set(part.steps), set(part.written)
    for step in topology.steps:
        if step in written or (step in members and step.kind != "repartition"):
            operators.append(operator := step.build(step, context))
            operators += operator.helpers
            for index, parent in enumerate(step.inputs):
                ports[parent].append(operator.port(index))
            if step not in written:
                context.operators[step] = operator
        if step in members and step.kind == "repartition":
            reader = MovedSource if step.is_verbatim else RepartitionSource
            operators.append(context.operators.setdefault(step, reader(step, context)))
    for step in part.steps:
        context.operators[step].forward = _sender(ports[step], step.sends_singly)
    return operators


def _sender(ports: list[Port], is_singly: bool) -> Port:
    def send(rows: Rows) -> None:
        count = len(rows.keys)
        if is_singly and count > 1:
            for at in range(count):
                send(rows.part(at, at + 1))
        elif count:
            for port in ports:
                port(rows)

    return send
