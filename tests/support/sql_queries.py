"""SQL's engine with its queries on the test driver, in place of a server."""

from collections import defaultdict

from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._commands import Command
from kafkalite.sql._engine import Engine
from kafkalite.sql._formats import MemorySchemas, row_codec
from kafkalite.sql._planning.serializers import key_serializer, waiting
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._settings import Session
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import parse, parse_statement
from kafkalite.streams import TestDriver

SHOP = """
CREATE STREAM orders (id INT KEY, user STRING, item STRING, amount INT)
    WITH (kafka_topic='orders', value_format='JSON');
CREATE STREAM payments (id INT KEY, paid INT) WITH (kafka_topic='payments', value_format='JSON');
CREATE TABLE users (name STRING PRIMARY KEY, city STRING, boss STRING)
    WITH (kafka_topic='users', value_format='JSON');
"""


class Sql:
    """A declared topic has `partitions`, unless its WITH clause says otherwise."""

    def __init__(self, script="", partitions=1, caching=False, functions=None):
        self.schemas = MemorySchemas()
        self.engine = Engine(functions, self.schemas)
        self.log = ProcessingLog("log")
        self.session = Session()
        self.topics, self.commands = {}, []
        self._partitions, self._caching = partitions, caching
        self._pushes, self._driver, self._is_stale = [], None, True
        self._tables = defaultdict(dict)
        self.run(script)

    def run(self, script):
        """Returns the last statement's change."""
        change = None
        for statement in parse(script, self.session.variables):
            if isinstance(statement, s.Set | s.Define):
                self.session.run(statement)
            elif isinstance(statement, s.InsertValues):
                topic, key, value, time = self.engine.insert(statement, self.session.settings)
                self.driver.send_bytes(topic, key, value, timestamp=time)
            else:
                change = self._change(statement)
        return change

    def _change(self, statement):
        given = {each.name: each.value.value for each in getattr(statement, "properties", ())}
        if "KAFKA_TOPIC" in given and isinstance(statement, s.CreateSource):
            shape = TopicShape(given.get("PARTITIONS", self._partitions), 1)
            self.topics.setdefault(given["KAFKA_TOPIC"], shape)
        command, change = self.engine.prepare(statement, self.session.settings, self.topics)
        if new := change.new_topic:
            self.topics[new.name] = TopicShape(new.partitions, 1)
        self.engine.register_schemas(change)
        self.commands.append(command.encode())
        self._is_stale = True
        return self.engine.apply(Command.decode(self.commands[-1]))

    @property
    def driver(self):
        if self._is_stale:
            queries = self.engine.catalogue.queries.values()
            apps = [query.app(query.id, self.schemas, self.log, idle=None) for query in queries]
            apps += self._pushes
            if self._driver is None:
                counts = {name: shape.partitions for name, shape in self.topics.items()}
                self._driver = TestDriver(apps, partitions=counts, caching=self._caching)
            else:
                self._driver.restart(apps)
            self._is_stale = False
        return self._driver

    def source(self, name):
        sources = self.engine.catalogue.sources
        return sources.get(name) or sources[name.upper()]

    def _codec(self, source, is_key):
        format = source.key_format if is_key else source.value_format
        columns = source.keys if is_key else source.stored_values
        return row_codec(format, columns, source.topic, self.schemas)

    def encode(self, name, key, value):
        """`value` is a tuple, and `key` is one too unless it has one column."""
        source = self.source(name)
        key = key if isinstance(key, tuple) or key is None else (key,)
        return [
            None if row is None else self._codec(source, is_key).encode(row)
            for is_key, row in ((True, key), (False, value))
        ]

    def send(self, name, key, value, time=0, **options):
        data = self.encode(name, key, value)
        self.driver.send_bytes(self.source(name).topic, *data, timestamp=time, **options)

    def read(self, name):
        """New records as (key, value). A window's start, and a session's end, follow in the key."""
        source = self.source(name)
        keys = key_serializer(source, self.schemas) if source.window else self._codec(source, True)
        values, pairs = self._codec(source, False), []
        for record in self.driver.read_bytes(source.topic):
            key = None if record.key is None else waiting(keys.decode, record.key)
            value = None if record.value is None else values.decode(record.value)
            pairs.append((key[0] if key and len(key) == 1 else key, value))
        return pairs

    def table(self, name):
        """What compaction would leave of its topic."""
        self._tables[name].update(self.read(name))
        return {key: value for key, value in self._tables[name].items() if value is not None}

    def select(self, text):
        return self.engine.select(parse_statement(text), self.session.settings)

    def push(self, text):
        """A list that gains each row, or ("deleted", row)."""
        rows = []

        def emit(row, is_deleted):
            rows.append(("deleted", row) if is_deleted else row)

        id = f"push{len(self._pushes)}"
        self._pushes.append(self.select(text).app(id, emit, self.schemas, self.log, idle=None))
        self._is_stale = True
        return rows

    def readers(self, pull):
        """Several queries' stores have one name, and the driver would give the last one's."""
        [running] = [each for each in self.driver._running if each.app.id == pull.query_id]
        spec = running.topology.stores[pull.store.name]
        return [spec.reader(running.stores[spec.name, n]) for n in range(spec.partitions)]

    def pull(self, text):
        pull = self.select(text)
        rows = (row for reader in self.readers(pull) for row in pull.rows(reader))
        return sorted(filter(None, rows), key=repr)

    @property
    def failures(self):
        return [entry.message for entry in self.log.recent]
