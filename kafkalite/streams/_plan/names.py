"""Names of steps, stores and internal topics.

A name comes from the step's source topic and its kind, and not from its place among all steps, so
it stays when steps of other kinds are added.
"""

from collections import Counter

from kafkalite.streams._graph import Step


def assign_ids(steps: list[Step]) -> None:
    """A repartition topic may share its name with a store, so its id has a suffix."""
    for step in steps:
        if step.name is not None:
            step.id = f"{step.name}-repartition" if step.kind == "repartition" else step.name
    taken = {step.id for step in steps}
    sources: dict[Step, str] = {}
    counts: Counter[str] = Counter()
    for step in steps:
        sources[step] = sources[step.inputs[0]] if step.inputs else step.topic
        while not step.id:
            counts[stem := f"{sources[step]}-{step.kind}"] += 1
            if step.kind == "repartition" and counts[stem] > 1:
                id = f"{sources[step]}-{counts[stem]}-repartition"
            else:
                id = stem if counts[stem] == 1 else f"{stem}-{counts[stem]}"
            if id not in taken:
                step.id, step.stem = id, stem
                taken.add(id)
