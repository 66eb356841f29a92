"""Which tables write to which topic, once the transforms have had their say."""

from collections.abc import Collection

from kafkalite.connect import DataError
from kafkalite.connect._connectors.postgres import catalog
from kafkalite.connect._connectors.postgres.capture import Captured
from kafkalite.connect._connectors.postgres.envelope import Envelopes
from kafkalite.connect._connectors.postgres.events import Events
from kafkalite.connect._connectors.postgres.leftovers import Leftovers
from kafkalite.connect._connectors.postgres.session import Session


class Topics:
    def __init__(self, session: Session, envelopes: Envelopes, captured: list[Captured]) -> None:
        self._session = session
        self._envelopes = envelopes
        self.captured = captured
        self._of_target: dict[int, str | None] = {}

    def is_of(self, captured: list[Captured]) -> bool:
        return captured == self.captured

    def of(self, events: Events) -> str | None:
        """None if the transforms cannot say."""
        sample = events.sample(self._envelopes.source(events.schema, events.table, 0, 0, 0, 0))
        try:
            return self._session.context.topic_for(sample) or events.topic
        except DataError:
            return None

    def covers(self, events: Events, oids: Collection[int]) -> bool:
        """Whether `oids` have all of a table's rows, and are not just some of its partitions."""
        return all(str(other.target) != events.name for other in self._others(oids))

    def leftovers(self, events: Events, oids: Collection[int]) -> Leftovers | None:
        """The keys in a table's topic, if they can only be those of the tables `oids`."""
        session, topic = self._session, self.of(events)
        if not (topic and events.key_schema and session.settings.tombstones_on_delete):
            return None
        is_routed = topic != events.topic
        if is_routed and not self._envelopes.headers:
            return None
        if any(self._topic_of(other) in (topic, None) for other in self._others(oids)):
            return None
        return Leftovers(session, topic, is_shared=is_routed)

    def to_read_again(self, events: Events) -> list[Captured]:
        """All that write to a table's topic, if their snapshot would remove its other keys."""
        topic = self.of(events)
        sharing = [one for one in self.captured if self._topic_of(one) == topic]
        if not all(map(self._session.wants_rows, sharing)):
            return []
        return [] if self.leftovers(events, {one.table.oid for one in sharing}) is None else sharing

    def _others(self, oids: Collection[int]) -> list[Captured]:
        return [c for c in self.captured if c.table.oid not in oids and c.target.oid not in oids]

    def _topic_of(self, captured: Captured) -> str | None:
        session, target = self._session, captured.target
        if target.oid not in self._of_target:
            columns = catalog.columns(session.db, target.oid)
            key = [name for name in captured.key if any(c.name == name for c in columns)]
            name, headers = (target.schema, target.name), self._envelopes.headers
            self._of_target[target.oid] = self.of(Events(session, headers, name, columns, key))
        return self._of_target[target.oid]
