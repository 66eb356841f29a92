"""The JDBC source and sink, each against a plain loop on SQLAlchemy and kafkalite's client.

Both sides move the same rows as JSON with no envelope. The loops keep no offsets.
"""

import contextlib
import itertools
from functools import partial

import msgspec

from kafkalite.client.blocking import Consumer, Producer
from tests.bench import results, usage
from tests.bench.connect.stage import BulkCopy, Stage, speed_row
from tests.support.history import Violation

_PLAIN = {"value.converter.schemas.enable": "false"}
_COLUMNS = "id bigint primary key, customer int, amount float8, note varchar(80)"
# A round lasts about a second. In a trial it must still span several of a worker's batches.
_ROWS_READ = {"SQLite": 150_000, "PostgreSQL": 150_000}
_ROWS_WRITTEN = {"SQLite": 100_000, "PostgreSQL": 40_000}
_FEWEST_ROWS = 40_000


@contextlib.contextmanager
def _database(product, directory):
    """The test's own way in, and SQLAlchemy's."""
    import sqlalchemy as sa

    from tests.support.databases.postgres import running_postgres
    from tests.support.databases.under_test import OnPostgres, OnSqlite, SqliteFile

    with contextlib.ExitStack() as stack:
        if product == "SQLite":
            face, at = OnSqlite, SqliteFile(directory / "bench.db")
            url = sa.URL.create("sqlite", database=str(at.path))
        else:
            face, at = OnPostgres, stack.enter_context(running_postgres(directory / "postgres.log"))
            login = at.user, at.password, at.host, at.port, at.database
            url = sa.URL.create("postgresql+psycopg", *login)
        engine = sa.create_engine(url)
        stack.callback(engine.dispose)
        yield stack.enter_context(face(at)), engine


def _numbers(count):
    step = f"select n + 1 from numbers where n + 1 < {count}"
    return f"with recursive numbers (n) as (select 0 union all {step})"


def _fill(db, count):
    note = "an order for a dozen plain widgets, to be sent by post"
    db(f"create table orders ({_COLUMNS})")
    db(f"{_numbers(count)} insert into orders select n, n % 977, n * 0.25, '{note}' from numbers")


def _worker(stage):
    return stage.worker({"file.allowed.directories": str(stage.cluster.directory)})


def _source_config(db, table, topic):
    return {
        "connector.class": "JdbcSource",
        **db.config,
        **_PLAIN,
        "mode": "incrementing",
        "table.whitelist": table,
        "topic.prefix": topic.removesuffix(table),
    }


def _new_topic(stage, table):
    topic = f"{stage.cluster.new_name()}-{table}"
    stage.admin.create_topic(topic, partitions=1, replication_factor=1)
    return topic


def _table(engine, name):
    import sqlalchemy as sa

    return sa.Table(name, sa.MetaData(), autoload_with=engine)


def _copy_out(stage, engine, topic=None):
    topic, table, count = topic or stage.cluster.create(1), _table(engine, "orders"), 0
    with engine.connect() as connection, Producer(stage.cluster.bootstrap) as producer:
        select = table.select().order_by(table.c.id)
        result = connection.execution_options(yield_per=1000).execute(select)
        names = [str(name) for name in result.keys()]  # noqa: SIM118
        for rows in result.partitions():
            values = (dict(zip(names, row)) for row in rows)  # noqa: B905
            producer.send_many(topic, map(msgspec.json.encode, values))
            count += len(rows)
    return count


def _source(product, arena):
    with Stage(arena) as stage, _database(product, stage.cluster.directory) as (db, engine):
        count, topics = max(stage.size(_ROWS_READ[product]), _FEWEST_ROWS), []
        _fill(db, count)

        def play(worker):
            topics.append(topic := _new_topic(stage, "orders"))
            with worker.connector(_source_config(db, "orders", topic)) as name:
                outcome = worker.follow(name, lambda: stage.written(topic), count)
                worker.wait("to commit", lambda: _last_id(worker, name) == count - 1, name)
            return outcome

        copy = BulkCopy("SQLAlchemy", partial(_copy_out, stage, engine))
        played = stage.race([_worker(stage), copy], play)
        with Consumer(stage.cluster.bootstrap) as consumer:
            found = [
                tuple(msgspec.json.decode(r.value).values()) for r in consumer.read(topics[-1])
            ]
        if found != db("select * from orders order by id"):
            raise Violation("the topic has other rows than the table")
    yield speed_row(f"JDBC source, {product}, {count:,} rows", played, at_least=0.5)


def _last_id(worker, name):
    offsets = worker.ask("GET", f"/connectors/{name}/offsets")["offsets"]
    return offsets[0]["offset"]["incrementing"] if offsets else None


def _sink(product, arena):
    with Stage(arena) as stage, _database(product, stage.cluster.directory) as (db, engine):
        count = max(stage.size(_ROWS_WRITTEN[product]), _FEWEST_ROWS)
        topic = stage.cluster.create(1)
        _fill(db, count)
        _copy_out(stage, engine, topic)
        names = (f"copy{number}" for number in itertools.count())

        def empty_table():
            db(f"create table {(name := next(names))} ({_COLUMNS})")
            return name

        def copy_in():
            insert = _table(engine, empty_table()).insert()
            with engine.connect() as connection, Consumer(stage.cluster.bootstrap) as consumer:
                rows = (msgspec.json.decode(record.value) for record in consumer.read(topic))
                while batch := list(itertools.islice(rows, 3000)):
                    connection.execute(insert, batch)
                    connection.commit()
            return count

        def play(worker):
            table = empty_table()
            config = {"connector.class": "JdbcSink", "topics": topic, "table.name.format": table}
            highest = f"select coalesce(max(id) + 1, 0) from {table}"
            with worker.connector({**config, **db.config, **_PLAIN}) as name:
                outcome = worker.follow(name, lambda: db(highest)[0][0], count)
            if db(f"select * from orders except select * from {table}"):
                raise Violation("the table has other rows than the topic")
            return outcome

        played = stage.race([_worker(stage), BulkCopy("SQLAlchemy", copy_in)], play)
    yield speed_row(f"JDBC sink, {product}, {count:,} rows", played, at_least=0.5)


def _peak_of_source(stage, db, count):
    """A new worker's peak memory, as it reads a table."""
    db(f"create table {(table := f'rows{count}')} (id integer primary key)")
    db(f"{_numbers(count)} insert into {table} select n from numbers")
    worker, topic = _worker(stage), _new_topic(stage, table)
    processes = worker.processes()
    with (
        usage.sampling(lambda: usage.resident_mb(processes)) as memory,
        worker.connector(_source_config(db, table, topic)) as name,
    ):
        for tenth in range(1, 11):  # Each wait has a time limit.
            goal = count * tenth // 10
            worker.wait("to read", lambda goal=goal: stage.written(topic) >= goal, name)
    return results.summary(f"{count:,} rows", [{"mb": max(memory)}], "mb")


def memory(arena):
    with Stage(arena) as stage, _database("SQLite", stage.cluster.directory) as (db, _):
        few, many = (_peak_of_source(stage, db, n) for n in (100_000, stage.size(10_000_000)))
    yield results.ratio(
        "Connect: JDBC source, memory as a table grows", "MB", many, few, at_most=1.3
    )


SCENARIOS = {
    f"jdbc-{direction}-{short}": partial(scenario, product)
    for direction, scenario in (("source", _source), ("sink", _sink))
    for short, product in (("lite", "SQLite"), ("pg", "PostgreSQL"))
} | {"jdbc-memory": memory}
