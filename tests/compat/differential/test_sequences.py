"""KL_SEEDS=10-50 runs those seeds in place of the usual ones."""

import itertools
import os

import pytest

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.protocol.messages.consumer_group_describe import CONSUMER_GROUP_DESCRIBE
from kafkalite.protocol.messages.consumer_group_heartbeat import CONSUMER_GROUP_HEARTBEAT
from kafkalite.protocol.messages.create_acls import CREATE_ACLS
from kafkalite.protocol.messages.delete_acls import DELETE_ACLS
from kafkalite.protocol.messages.describe_acls import DESCRIBE_ACLS
from tests.support.differential.allowances import ALLOWANCES
from tests.support.differential.pair import Pair
from tests.support.differential.seeds import SEQUENCES, seeds
from tests.support.differential.sequences.records import RareRecords

USUAL_SEEDS = "0-1"


@pytest.fixture(scope="module")
def allowances_used():
    """By each sequence and seed that has been run."""
    return {}


def run(sides, sequence, seed):
    with Pair(*sides) as pair:
        sequence(pair, seed).run()
    return set(pair.allowed)


@pytest.mark.parametrize("seed", seeds(os.environ.get("KL_SEEDS", USUAL_SEEDS)))
@pytest.mark.parametrize("sequence", SEQUENCES)
def test_both_answer_alike(sides, sequence, seed, allowances_used):
    allowances_used[sequence, seed] = run(sides, sequence, seed)


@pytest.mark.timeout(1800)  # on its own, it runs every sequence
def test_every_allowance_is_needed(sides, allowances_used):
    for key in [*itertools.product(SEQUENCES, seeds(USUAL_SEEDS)), (RareRecords, 0)]:
        if key not in allowances_used:
            allowances_used[key] = run(sides, *key)
    assert set(ALLOWANCES).difference(*allowances_used.values()) == set()


def test_every_advertised_version_is_in_a_sequence():
    """A sequence fails unless Kafka both served and refused each version of each of its APIs."""
    advertised = {(h.api.name, version) for h in HANDLERS.values() for version in h.api.versions}
    # `Authorization` asks for every API, but only to see it denied. These three are its own.
    apis = [CREATE_ACLS, DELETE_ACLS, DESCRIBE_ACLS, *(a for each in SEQUENCES for a in each.apis)]
    apis += CONSUMER_GROUP_HEARTBEAT, CONSUMER_GROUP_DESCRIBE  # see test_consumer_protocol.py
    drawn = {(api.name, version) for api in apis for version in api.versions}
    assert advertised - drawn == set()
