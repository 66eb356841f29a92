"""Generated queries over several partitions end with the tables that SQLite works out."""

import itertools
import os
import random
import sqlite3
from collections import Counter

import pytest

from tests.support.sql_queries import Sql

SEEDS = range(int(os.environ.get("KL_SQL_SEEDS", "48")))
TABLES, STREAMS = ("t1", "t2", "t3"), ("s1", "s2")
DAYS = "GRACE PERIOD 9 DAYS"


class World:
    """The same sources in both databases. Each has the columns id, a, b and c."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.sql = Sql(caching=rng.random() < 0.5)
        self.db = sqlite3.connect(":memory:")
        # Keys of text in the format KAFKA take a path of their own.
        self.has_text = rng.random() < 0.4
        type = "STRING" if self.has_text else "INT"
        formats = ["KAFKA"] * 12 + ["JSON", "DELIMITED", "AVRO"] * rng.choice([0, 3])
        self._times = itertools.count(1000)
        for name in (*TABLES, *STREAMS):
            kind, key = ("TABLE", "PRIMARY KEY") if name in TABLES else ("STREAM", "KEY")
            key_format = rng.choice(formats)
            self.sql.run(
                f"CREATE {kind} {name} (id {type} {key}, a {type}, b {type}, c STRING) WITH "
                f"(kafka_topic='{name}', partitions={rng.choice([2, 3, 3, 3, 5])}, "
                f"key_format='{key_format}', value_format='{rng.choice(['JSON'] * 5 + ['AVRO'])}')"
            )
            self.db.execute(f"CREATE TABLE {name} (id, a, b, c, time)")

    def change(self, name):
        rng = self.rng
        numbers = [None, *range(6), *range(3)]
        if self.has_text:
            numbers = [None if number is None else str(number) for number in numbers]
        key, time = rng.choice(numbers[1:]), next(self._times)
        value = rng.choice(numbers), rng.choice(numbers), rng.choice([None, "x", "y", "z"])
        if name in TABLES:
            self.db.execute(f"DELETE FROM {name} WHERE id = ?", [key])
            value = None if rng.random() < 0.2 else value
        else:
            time += rng.randrange(-20, 20)
        if value:
            self.db.execute(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?)", [key, *value, time])
        self.sql.send(name, key, value, time)

    def feed(self, names, count):
        for _ in range(count):
            self.change(self.rng.choice(names))
            if self.rng.random() < 0.02:
                self.sql.driver.restart()

    def number(self, names):
        column = f"{self.rng.choice(names)}.{self.rng.choice(['id', 'a', 'b'])}"
        column = f"CAST({column} AS INT)" if self.has_text else column
        return self.rng.choice([column, column, f"COALESCE({column}, 1) % 3"])

    def condition(self, names):
        """It has no NOT: a comparison with NULL is false here, and unknown in SQLite."""
        rng, number = self.rng, self.number
        tests = [
            f"{number(names)} {rng.choice(['<', '>=', '<>'])} {rng.randrange(1, 4)}",
            f"{number(names)} <= {number(names)}",
            f"{rng.choice(names)}.c IN ('x', 'y')",
            f"{rng.choice(names)}.a IS {rng.choice(['NULL', 'NOT NULL'])}",
        ]
        return rng.choice([" OR ", " OR ", " AND "]).join(rng.sample(tests, rng.randint(1, 2)))

    def where(self, names):
        return f"({self.condition(names)})" if self.rng.random() < 0.5 else "(1 = 1)"

    def table_joins(self):
        """The FROM clause, its sources, and the result's key here and in SQLite."""
        rng = self.rng
        names = TABLES[: rng.randint(1, 3)]
        if len(names) == 2 and rng.random() < 0.4:
            kind = rng.choice(["RIGHT", "FULL"])
            key = "ROWKEY" if kind == "FULL" else "t2.id"
            return f"t1 {kind} JOIN t2 ON t1.id = t2.id", names, key, "COALESCE(t1.id, t2.id)"
        text, keys = "t1", ["t1.id"]
        for name in names[1:]:
            on = rng.choice([*keys, "t1.a", "t1.b"] if name == "t2" else keys)
            text += f" {rng.choice(['INNER', 'LEFT'])} JOIN {name} ON {on} = {name}.id"
            keys += [f"{name}.id"] * (on in keys)
        return text, names, "t1.id", "t1.id"

    def stream_joins(self):
        """The FROM clause here and in SQLite, its sources, and its last join's key."""
        rng, names, ours, theirs, key = self.rng, ["s1"], "s1", "s1", "s1.id"
        for name in rng.sample(["s2", "t1", "t2"], rng.randint(0, 2)):
            left = f"{rng.choice(names)}.{rng.choice(['id', 'a'])}"
            # A key column holds the record's key, even where an outer join found no match.
            key = key if {name, names[-1]} <= {*TABLES} and left == f"{names[-1]}.id" else left
            if name in TABLES:
                join = f" {rng.choice(['INNER', 'LEFT'])} JOIN {name} ON {left} = {name}.id"
                ours, theirs = ours + join, theirs + join
            else:
                before, after = rng.randrange(30), rng.randrange(30)
                on = f"ON {left} = s2.{rng.choice(['id', 'b'])}"
                span = f"({before} MILLISECONDS, {after} MILLISECONDS)"
                ours += f" JOIN s2 WITHIN {span} {DAYS} {on}"
                theirs += f" JOIN s2 {on} AND s2.time - s1.time BETWEEN -{before} AND {after}"
            names.append(name)
        return ours, theirs, names, key

    def groups(self, names, is_table):
        """GROUP BY's expressions, and the aggregates here and in SQLite."""
        rng = self.rng
        keys = rng.sample([self.number(names), f"{rng.choice(names)}.c"], rng.randint(1, 2))
        keys = [f"{rng.choice(names)}.id"] if rng.random() < 0.3 else keys
        calls = [("COUNT(*)",) * 2]
        for name in rng.sample(["COUNT", "SUM", *([] if is_table else ["MIN", "MAX"])], 2):
            call = f"{name}({self.number(names)})"
            calls.append((call, f"COALESCE({call}, 0)" if name == "SUM" else call))
        return keys, *zip(*rng.sample(calls, rng.randint(1, 3)), strict=True)

    def create(self, kind, columns, rest):
        named = ", ".join(f"{column} AS c{n}" for n, column in enumerate(columns))
        format = "value_format" if self.rng.random() < 0.5 else "format"
        format = "format" if "," in rest.partition("GROUP BY")[2] else format
        text = f"CREATE {kind} result WITH ({format}='JSON') AS SELECT {named} FROM {rest}"
        print(text)
        self.sql.run(text)

    def check(self, ours, columns, rest):
        theirs = self.db.execute(f"SELECT {', '.join(columns)} FROM {rest}")
        assert Counter(ours) == Counter(theirs)
        assert all("GROUP BY value is NULL" in message for message in self.sql.failures)

    def final_rows(self):
        """From the result's topic, where a pull query must find the same."""
        rows = [flat(*pair) for pair in self.sql.table("result").items()]
        names = [name for name, _ in self.sql.source("result").keys]
        names += ["WINDOWSTART"] * bool(self.sql.source("result").window)
        names += [name for name, _ in self.sql.source("result").values]
        assert Counter(self.sql.pull(f"SELECT {', '.join(names)} FROM result")) == Counter(rows)
        for key in {row[0] for row in rows}:
            found = self.sql.pull(f"SELECT {', '.join(names)} FROM result WHERE c0 = {key!r}")
            assert Counter(found) == Counter(row for row in rows if row[0] == key)
        return rows


def flat(key, value):
    return (*key, *value) if isinstance(key, tuple) else (key, *value)


def present(keys):
    return "".join(f" AND {key} IS NOT NULL" for key in keys)


def joined_tables(world):
    source, names, ours, theirs = world.table_joins()
    values = [f"{name}.{column}" for name in names for column in "ac"]
    rest = f"{source} WHERE {world.where(names)}"
    world.create("TABLE", [ours, *values], rest)
    world.feed(names, 50)
    world.check(world.final_rows(), [theirs, *values], rest)


def regrouped_tables(world):
    source, names, _, _ = world.table_joins()
    keys, ours, theirs = world.groups(names, is_table=True)
    rest = f"{source} WHERE {world.where(names)}"
    # A group that has lost its last row stays, with a count of 0.
    grouping = f" GROUP BY {', '.join(keys)} HAVING COUNT(*) > {world.rng.choice([0, 0, 1])}"
    world.create("TABLE", [*keys, *ours], rest + grouping)
    world.feed(names, 50)
    world.check(world.final_rows(), [*keys, *theirs], rest + present(keys) + grouping)


def feed_streams(world, names):
    """A stream meets a table's rows as they are at the time, so the tables come first."""
    world.feed(TABLES[:2], 20)
    world.feed([name for name in names if name in STREAMS], 40)


def joined_streams(world):
    ours, theirs, names, key = world.stream_joins()
    where, partition_by = f" WHERE {world.where(names)}", ""
    if world.rng.random() < 0.3:
        key = world.number(names)
        partition_by = f" PARTITION BY {key}"
    values = [f"{name}.c" for name in names]
    world.create("STREAM", [key, *values], ours + where + partition_by)
    feed_streams(world, names)
    world.check([flat(*pair) for pair in world.sql.read("result")], [key, *values], theirs + where)


def grouped_streams(world):
    our_source, their_source, names, _ = world.stream_joins()
    keys, ours, theirs = world.groups(names, is_table=False)
    where, window, starts = f" WHERE {world.where(names)}", "", []
    if "s2" not in names and world.rng.random() < 0.6:
        size, step = world.rng.choice([(10, 10), (20, 10), (25, 10)])
        window = (
            f" WINDOW HOPPING (SIZE {size} MILLISECONDS, ADVANCE BY {step} MILLISECONDS, {DAYS})"
        )
        world.db.execute("CREATE TABLE w (start)")
        world.db.executemany("INSERT INTO w VALUES (?)", zip(range(900, 1200, step)))
        their_source += f" JOIN w ON s1.time - w.start BETWEEN 0 AND {size - 1}"
        starts = ["w.start"]
    having = world.rng.choice(["", " HAVING COUNT(*) % 2 = 1"])
    world.create(
        "TABLE", [*keys, *ours], f"{our_source}{window}{where} GROUP BY {', '.join(keys)}{having}"
    )
    feed_streams(world, names)
    rest = f"{their_source}{where}{present(keys)} GROUP BY {', '.join([*keys, *starts])}{having}"
    world.check(world.final_rows(), [*keys, *starts, *theirs], rest)


KINDS = [joined_tables, regrouped_tables, joined_streams, grouped_streams]


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 39), reason="It has no FULL JOIN.")
@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_query_gives_sqlites_answer(seed):
    world = World(seed)
    try:
        KINDS[seed % len(KINDS)](world)
    finally:
        world.db.close()
