"""Quotas are set, removed and described, only ever for entities that no other client matches."""

from kafkalite.protocol.messages import alter_client_quotas as altering
from kafkalite.protocol.messages import describe_client_quotas as describing
from kafkalite.protocol.messages.client_quotas import CLIENT_ID, IP, USER, EntityData
from kafkalite.protocol.messages.describe_client_quotas import MatchType
from tests.support.differential.comparison import plain
from tests.support.differential.pair import Exchange
from tests.support.differential.sequences.base import Sequence, step

_KEYS = ("producer_byte_rate", "consumer_byte_rate")
_BROKER = 1  # the others hear of a change a moment later


class Quotas(Sequence):
    apis = describing.DESCRIBE_CLIENT_QUOTAS, altering.ALTER_CLIENT_QUOTAS
    steps = 200

    def set_up(self):
        self.names = [self.name(), f"{self.name()} é/*+~%"]
        pairs = [(user, client) for user in (*self.names, None) for client in (*self.names, None)]
        self.entities = [
            *([EntityData(kind, name)] for kind in (USER, CLIENT_ID) for name in self.names),
            *([EntityData(USER, u), EntityData(CLIENT_ID, c)] for u, c in pairs if u or c),
        ]

    def tear_down(self):
        ops = [altering.OpData(key, remove=True) for key in _KEYS]
        entries = [altering.QuotaAlteration(entity, ops) for entity in self.entities]
        self.ask(altering.ALTER_CLIENT_QUOTAS, altering.AlterClientQuotasRequest(entries))

    def ask(self, api, request):
        """Entries have no one field to be lined up by, so they are sorted before the comparison."""
        version = self.version(api)
        trees = [
            plain(s.wire(_BROKER).call(api, request, version), version) for s in self.pair.sides
        ]
        for tree in trees:
            if entries := tree["entries"]:
                for entry in entries:
                    entry["entity"].sort(key=str)
                if api is describing.DESCRIBE_CLIENT_QUOTAS:
                    entries[:] = [e for e in entries if self.pair.prefix in str(e["entity"])]
                entries.sort(key=lambda entry: str(entry["entity"]))
        self.pair.judge(Exchange(api, version, request, _BROKER), *trees)

    @step(1)
    def alter(self):
        odd = [], [EntityData(USER, "")], [EntityData("group", "g")]
        odd += ([EntityData(IP), EntityData(USER, self.names[0])],)
        entities = self.some(self.entities) + self.mostly([], *([each] for each in odd))
        entries = [
            altering.QuotaAlteration(entity, [*map(self.op, self.some(_KEYS))])
            for entity in entities
        ]
        request = altering.AlterClientQuotasRequest(entries, self.chance(0.15))
        self.ask(altering.ALTER_CLIENT_QUOTAS, request)

    def op(self, key):
        value = self.mostly(self.pick(1.0, 1024.0, 1e12, 2.0**63), 1.5)
        return altering.OpData(self.mostly(key, f"no_{key}"), value, self.chance(0.3))

    @step(1)
    def describe(self):
        usual = self.pick([], [USER], [CLIENT_ID], [USER, CLIENT_ID])
        kinds = self.mostly(usual, [USER, USER], [IP], [IP, USER], [""], ["group"])
        components = [
            describing.ComponentData(kind, how, None if how else self.pick(*self.names))
            for kind in kinds
            for how in [self.pick(*MatchType)]
        ]
        request = describing.DescribeClientQuotasRequest(components, self.chance(0.5))
        self.ask(describing.DESCRIBE_CLIENT_QUOTAS, request)
