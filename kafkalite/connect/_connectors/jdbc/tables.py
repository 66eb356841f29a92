"""Which tables a source copies."""

import re
from collections.abc import Iterable

from kafkalite.connect import ConnectError
from kafkalite.connect._connectors.jdbc.databases.base import Database, TableName
from kafkalite.connect._connectors.jdbc.settings import LEDGER_TABLE, SourceSettings


def names_of(table: TableName, catalog: str | None) -> list[str]:
    """The ways to name a table, from the shortest to the fullest."""
    parts = [part for part in (catalog, *table) if part]
    return [".".join(parts[start:]) for start in reversed(range(len(parts)))]


def choose_tables(database: Database, settings: SourceSettings) -> list[TableName]:
    catalog = database.catalog
    chosen: dict[str, TableName] = {}
    wanted, unwanted = _unquoted(settings.table_whitelist), _unquoted(settings.table_blacklist)
    included, excluded = settings.table_include_list or (), settings.table_exclude_list or ()
    looks_further = bool(settings.catalog_pattern or settings.schema_pattern)
    for table, kind in sorted(database.tables(looks_further).items()):
        names = names_of(table, catalog)
        is_named = not wanted.isdisjoint(names)
        is_matched = _matches(included, names) if wanted or included else table.name != LEDGER_TABLE
        if (
            (is_named or (is_matched and kind in settings.table_types))
            and unwanted.isdisjoint(names)
            and not _matches(excluded, names)
            and _is_like(catalog or table.schema, settings.catalog_pattern)
            and _is_like(table.schema, settings.schema_pattern)
            and (twin := chosen.setdefault(table.name, table)) != table
        ):
            raise ConnectError(
                f"{twin} and {table} would share a topic. Choose one with schema.pattern, "
                "or by its full name in table.whitelist."
            )
    return list(chosen.values())


def not_found(
    tables: Iterable[TableName], catalog: str | None, settings: SourceSettings
) -> set[str]:
    found = {name for table in tables for name in names_of(table, catalog)}
    return _unquoted(settings.table_whitelist) - _unquoted(settings.table_blacklist) - found


def _unquoted(names: Iterable[str]) -> set[str]:
    return {re.sub(r'(["`])(.*?)\1', r"\2", name) for name in names}


def _matches(patterns: Iterable[re.Pattern[str]], names: list[str]) -> bool:
    return any(pattern.fullmatch(name) for pattern in patterns for name in names)


def _is_like(name: str | None, pattern: str | None) -> bool:
    if name is None or pattern is None:
        return True
    wildcards = {"%": ".*", "_": "."}
    parts = re.findall(r"\\.|.", re.sub("%+", "%", pattern))
    return bool(re.fullmatch("".join(wildcards.get(p) or re.escape(p[-1]) for p in parts), name))
