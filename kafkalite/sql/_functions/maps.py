"""Functions of maps."""

from typing import Any

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.compounds import map_entries

section = Section("Maps")
Map = dict[Any, Any]


@section("AS_MAP(keys ARRAY<K>, values ARRAY<V>) -> MAP<K, V>")
def as_map(keys: list[Any], values: list[Any]) -> Map:
    """A map of keys and values in the same positions, as far as the shorter array goes.

    AS_MAP(ARRAY['a', 'b'], ARRAY[1, 2, 3]) gives {"a":1,"b":2}
    """
    return dict(zip(keys, values, strict=False))


@section("MAP_KEYS(map MAP<K, V>) -> ARRAY<K>")
def keys(map: Map) -> list[Any]:
    """The keys, in no particular order.

    MAP_KEYS(MAP('a' := 1, 'b' := 2)) gives ["a","b"]
    """
    return [key for key, _ in map_entries(map)]


@section("MAP_VALUES(map MAP<K, V>) -> ARRAY<V>")
def values(map: Map) -> list[Any]:
    """The values, in the order of MAP_KEYS.

    MAP_VALUES(MAP('a' := 1, 'b' := 2)) gives [1,2]
    """
    return [value for _, value in map_entries(map)]


@section("MAP_UNION(first MAP<K, V>, second MAP<K, V>) -> MAP<K, V>", nulls=True)
def union(first: Map | None, second: Map | None) -> Map | None:
    """The entries of both maps. The second wins for a key in both, and a NULL map adds nothing.

    MAP_UNION(MAP('a' := 1, 'b' := 2), MAP('b' := 3)) gives {"a":1,"b":3}
    """
    return second if first is None else first | (second or {})


@section("ENTRIES(map MAP<K, V>, sorted BOOLEAN) -> ARRAY<STRUCT<K K, V V>>")
def entries(map: Map, in_order: bool) -> list[Map]:
    """Each entry as a struct, in the order of the keys if `sorted` is true.

    ENTRIES(MAP('b' := 1, 'a' := 2), TRUE) gives [{"K":"a","V":2},{"K":"b","V":1}]
    """
    found = (
        sorted(map.items(), key=lambda e: (e[0] is None, e[0])) if in_order else map_entries(map)
    )
    return [{"K": key, "V": value} for key, value in found]
