"""Builds and runs a case on kafkalite. Oracle.java does the same, with the same functions."""

import zlib

from kafkalite.client import TEXT
from kafkalite.streams import App, Hopping, Session, Sliding, Stream, Table, TestDriver


def build(case, **options):
    """Step n reads the topic in-n or writes the topic out-n, or both."""
    app, built = App("case", **options), []
    for salt, step in enumerate(case["steps"]):
        inputs = [built[n] for n in step["inputs"]]
        if step["op"] == "versioned":
            built.append(app.table(f"in-{salt}", value=TEXT, history=step["history"] / 1000))
        elif not inputs:
            read = {"stream": app.stream, "table": app.table, "global": app.global_table}
            built.append(read[step["op"]](f"in-{salt}", value=TEXT))
        else:
            apply = _on_stream if isinstance(inputs[0], Stream) else _on_table
            built.append(apply(step, salt, inputs[0], inputs[-1]))
        if isinstance(built[-1], Stream | Table):
            built[-1].to(f"out-{salt}", key=TEXT, value=TEXT)
    return app


def run(case, between=lambda driver: None, **options):
    """For each record, the `[step, key, value, timestamp]` of all that it caused."""
    driver, sent = TestDriver(build(case), **options), []
    for topic, key, value, timestamp in case["records"]:
        driver.send(topic, key, value, timestamp=timestamp)
        sent.append(outputs(case, driver))
        between(driver)
    return sent


def outputs(case, driver):
    return [
        [n, record.key, record.value, record.timestamp]
        for n, step in enumerate(case["steps"])
        if step["op"] != "global"
        for record in driver.read(f"out-{n}")
    ]


def _text(parts):
    return "[" + ", ".join("null" if part is None else str(part) for part in parts) + "]"


def _hash(*parts):
    return zlib.crc32(_text(parts).encode()) >> 8


def _mix(*parts):
    """It shows the order of its parts, so a wrong order of calls gives a wrong result."""
    text = _text(parts)
    return f"#{_hash(text)}" if len(text) > 40 else text


def _key_for(salt, key, value):
    n = _hash(salt, key, value) % 10
    return None if n == 9 else f"k{n % 3}"


def _value_for(salt, value):
    return None if _hash(salt, value) % 8 == 0 else _mix(salt, value)


def _several(salt, value):
    return [_mix(n, value) for n in range(_hash(salt, value) % 3)]


def _join(step, first):
    return getattr(first, "join" if step["how"] == "inner" else f"{step['how']}_join")


def _on_stream(step, salt, stream, other):
    match step["op"]:
        case "filter":
            return stream.filter(lambda k, v: _hash(salt, k, v) % 4)
        case "peek":
            return stream.peek(lambda k, v: None)
        case "map":
            return stream.map(lambda k, v: (_key_for(salt, k, v), _value_for(salt, v)))
        case "map_values":
            return stream.map_values(lambda v: _value_for(salt, v))
        case "select_key":
            return stream.select_key(lambda k, v: _key_for(salt, k, v))
        case "flat_map_values":
            return stream.flat_map_values(lambda v: _several(salt, v))
        case "flat_map":
            return stream.flat_map(
                lambda k, v: [(_key_for(salt, k, each), each) for each in _several(salt, v)]
            )
        case "branch":
            return stream.branch(
                lambda k, v: _hash(salt, k, v) % 3 == 0, lambda k, v: _hash(salt, k, v) % 2 == 0
            )[step["number"]]
        case "merge":
            return stream.merge(other)
        case "repartition":
            return stream.filter(lambda k, v: k is not None).repartition()
        case "to_table":
            return stream.to_table()
        case "aggregate":
            return _aggregate(step, salt, stream, other)
        case "table_join":
            return _join(step, stream)(other, _mix)
        case "global_join":
            return _join(step, stream)(other, _mix, on=lambda k, v: _key_for(salt, k, v))
        case "stream_join":
            if not step["null_keys"]:
                stream, other = (s.filter(lambda k, v: k is not None) for s in (stream, other))
            within = step["before"] / 1000, step["after"] / 1000
            eager = {"eager": True} if step["eager"] else {}
            grace = step["grace"] / 1000
            return _join(step, stream)(other, _mix, within=within, grace=grace, **eager)
    raise ValueError(step)


def _aggregate(step, salt, stream, other):
    if step["regroups"]:
        grouped = stream.group_by(lambda k, v: _key_for(salt, k, v))
    else:
        grouped = stream.group_by_key()
    if step["how"] == "cogroup":
        grouped = grouped.cogroup(lambda k, v, a: _mix(a, k, v))
        grouped = grouped.cogroup(other.group_by_key(), lambda k, v, a: _mix(v, a))
    if is_windowed := step["window"] != "none":
        size, grace = step["size"] / 1000, step["grace"] / 1000
        window = {
            "hopping": Hopping(size, step["advance"] / 1000, grace=grace),
            "sliding": Sliding(size, grace=grace),
            "session": Session(size, grace=grace),
        }[step["window"]]
        grouped = grouped.windowed_by(window, emit=step["emit"])
    if step["how"] == "count":
        table = grouped.count().map_values(str)
    elif step["how"] == "reduce":
        table = grouped.reduce(_mix)
    else:
        merge = {"merge": lambda k, a, b: _mix(a, b)} if step["window"] == "session" else {}
        adds = [] if step["how"] == "cogroup" else [lambda k, v, a: _mix(a, k, v)]
        table = grouped.aggregate(str, *adds, **merge)
    if not is_windowed:
        return table
    return table.to_stream().map(lambda w, v: (w.key, f"{w.start}-{w.end}={v or 'null'}"))


def _on_table(step, salt, table, other):
    match step["op"]:
        case "filter":
            return table.filter(lambda k, v: _hash(salt, k, v) % 4)
        case "map_values":
            return table.map_values(lambda v: _mix(salt, v))
        case "materialize":
            return table.materialize(f"s{salt}")
        case "to_stream":
            return table.to_stream()
        case "regroup":
            grouped = table.group_by(lambda k, v: (_key_for(salt, k, v), v))
            if step["how"] == "count":
                return grouped.count().map_values(str)
            if step["how"] == "reduce":
                return grouped.reduce(lambda a, v: _mix(a, "+", v), lambda a, v: _mix(a, "-", v))
            return grouped.aggregate(
                str, lambda k, v, a: _mix(a, "+", v), lambda k, v, a: _mix(a, "-", v)
            )
        case "key_join":
            return _join(step, table)(other, _mix)
        case "foreign_key_join":
            return _join(step, table)(other, _mix, on=lambda k, v: _key_for(salt, None, v))
    raise ValueError(step)
