"""Which sequences are compared, and with which seeds."""

from tests.support.differential.sequences.configs import Configs
from tests.support.differential.sequences.groups import Groups
from tests.support.differential.sequences.idempotence import Idempotence
from tests.support.differential.sequences.quotas import Quotas
from tests.support.differential.sequences.reassignments import Reassignments
from tests.support.differential.sequences.records import Records
from tests.support.differential.sequences.topics import Topics
from tests.support.differential.sequences.transactions import Transactions
from tests.support.differential.sequences.users import Users

SEQUENCES = [
    Topics,
    Reassignments,
    Configs,
    Records,
    Idempotence,
    Groups,
    Transactions,
    Users,
    Quotas,
]


def seeds(span):
    first, _, last = span.partition("-")
    return range(int(first), int(last or first) + 1)
