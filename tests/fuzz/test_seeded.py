"""Every target, on the same inputs each time and without atheris."""

import importlib

import pytest

from tests.fuzz import TARGETS, seeded_inputs


@pytest.mark.parametrize("target", TARGETS)
def test_target_finds_no_fault(target):
    check = importlib.import_module(f"tests.fuzz.{target}").check
    for seed, data in enumerate(seeded_inputs(target, TARGETS[target][1])):
        try:
            check(data)
        except Exception as error:
            error.add_note(f"The input was number {seed} of {target}.")
            raise
