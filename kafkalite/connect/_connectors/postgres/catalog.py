"""What the system catalogs say of tables, columns, types and publications. They say it of now."""

from dataclasses import dataclass
from typing import NamedTuple

from psycopg import sql

from kafkalite.connect._connectors.postgres.connection import Connection, one_row


@dataclass(frozen=True)
class Table:
    oid: int
    schema: str
    name: str
    kind: str  # r ordinary, p partitioned, f foreign
    is_logged: bool
    has_full_identity: bool
    identity: list[str]  # the columns of the index that is its replica identity
    primary_key: list[str]
    generated: list[str]
    parent: int | None  # of a partition

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def quoted(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)


@dataclass(frozen=True)
class Column:
    name: str
    type: int
    modifier: int
    is_required: bool = False
    dimensions: int = 0
    type_name: str = ""  # as SQL, with its modifier
    expression: str | None = None  # its default, or what generates it
    inputs: list[str] | None = None  # the columns that a generated one is made from
    is_trusted: bool = True  # The expression runs no code that another role could change.


class Type(NamedTuple):
    name: str
    base: int  # of a domain
    base_modifier: int
    element: int  # of an array
    labels: list[str] | None  # of an enum


class Publication(NamedTuple):
    oid: int
    has_all_tables: bool
    is_via_root: bool
    lacks: list[str]  # the operations that it leaves out, as skipped.operations names them
    comment: str | None


class Member(NamedTuple):
    """A table of a publication."""

    entry: int  # changes if the table is taken out and put back
    columns: list[str] | None
    row_filter: str | None


_INDEX_COLUMNS = """array(
    select a.attname::text from pg_index i
    cross join unnest(i.indkey) with ordinality k(number, place)
    join pg_attribute a on a.attrelid = c.oid and a.attnum = k.number
    where i.indrelid = c.oid and i.indisvalid and k.place <= i.indnkeyatts and {} order by k.place
)"""
_IS_IDENTITY = """i.indimmediate and
    (c.relreplident = 'd' and i.indisprimary or c.relreplident = 'i' and i.indisreplident)"""
_TABLES = f"""
select c.oid, n.nspname, c.relname, c.relkind::text, c.relpersistence = 'p', c.relreplident = 'f',
    {_INDEX_COLUMNS.format(_IS_IDENTITY)}, {_INDEX_COLUMNS.format("i.indisprimary")},
    array(select attname::text from pg_attribute where attrelid = c.oid and attgenerated <> ''),
    (select inhparent from pg_inherits where inhrelid = c.oid and c.relispartition)
from pg_class c join pg_namespace n on n.oid = c.relnamespace
where (c.relkind in ('r', 'p') or c.relkind = 'f' and c.relispartition)
    and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
    and c.relname <> 'spatial_ref_sys' and (%(oid)s::oid is null or c.oid = %(oid)s::oid)
order by n.nspname, c.relname
"""
# PostgreSQL 14 records what a generated column uses under the column, and later ones under its
# expression. Built-in functions, operators and types are never recorded.
_COLUMNS = """
select a.attname, a.atttypid, a.atttypmod, a.attnotnull, a.attndims,
    format_type(a.atttypid, a.atttypmod), pg_get_expr(d.adbin, d.adrelid),
    case when a.attgenerated <> '' then uses.inputs end, coalesce(uses.is_trusted, true)
from pg_attribute a
left join pg_attrdef d on d.adrelid = a.attrelid and d.adnum = a.attnum
left join lateral (
    select coalesce(array_agg(i.attname::text order by i.attnum)
            filter (where i.attnum <> a.attnum), '{}') as inputs,
        bool_and(r.oid is null or r.rolsuper or r.rolname = current_user) as is_trusted
    from pg_depend u
    left join pg_attribute i on u.refclassid = 'pg_class'::regclass
        and i.attrelid = u.refobjid and i.attnum = u.refobjsubid
    left join pg_operator o on u.refclassid = 'pg_operator'::regclass and o.oid = u.refobjid
    left join pg_proc f on f.oid = coalesce(o.oprcode::oid,
        case when u.refclassid = 'pg_proc'::regclass then u.refobjid end)
    left join pg_type t on t.typtype = 'd' and t.oid = coalesce(i.atttypid,
        case when u.refclassid = 'pg_type'::regclass then u.refobjid end)
    left join pg_roles r on r.oid = coalesce(f.proowner, t.typowner)
    where u.classid = 'pg_attrdef'::regclass and u.objid = d.oid
        or u.classid = 'pg_class'::regclass and u.objid = a.attrelid and u.objsubid = a.attnum
) uses on a.attgenerated <> ''
where a.attrelid = %s::oid and a.attnum > 0 and not a.attisdropped order by a.attnum
"""
_TYPES = """
select t.oid, case when t.typtype in ('b', 'r') then t.typname::text else '' end,
    t.typbasetype, t.typtypmod,
    case when t.typoutput = 'array_out'::regproc and t.typtype = 'b' and t.typdelim = ','
        then t.typelem else 0::oid end,
    case when t.typtype = 'e' then
        array(select enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder)
    end
from pg_type t where t.oid = any(%s::oid[])
"""
# Column lists and row filters came with PostgreSQL 15, so they are asked for by way of JSON.
_MEMBERS = """
select c.oid, coalesce(r.oid, p.oid),
    case when to_jsonb(r) ->> 'prattrs' is not null then to_jsonb(t) -> 'attnames' end,
    to_jsonb(t) ->> 'rowfilter'
from pg_publication p join pg_publication_tables t using (pubname)
join pg_namespace n on n.nspname = t.schemaname
join pg_class c on c.relnamespace = n.oid and c.relname = t.tablename
left join pg_publication_rel r on r.prpubid = p.oid and r.prrelid = c.oid
where p.pubname = %s
"""


def tables(db: Connection, oid: int | None = None) -> dict[int, Table]:
    return {row[0]: Table(*row) for row in db.execute(_TABLES, {"oid": oid})}


def columns(db: Connection, oid: int) -> list[Column]:
    return [Column(*row) for row in db.execute(_COLUMNS, [oid])]


def types(db: Connection, oids: set[int]) -> dict[int, Type]:
    """With those that they are made of. One that was dropped is missing."""
    found: dict[int, Type] = {}
    while oids:
        more = {row[0]: Type(*row[1:]) for row in db.execute(_TYPES, [list(oids)])}
        found |= more
        oids = {oid for one in more.values() for oid in (one.base, one.element)} - {0, *found}
    return found


def publication(db: Connection, name: str) -> Publication | None:
    row = db.execute(
        """select oid, puballtables, pubviaroot, pubinsert, pubupdate, pubdelete,
        obj_description(oid, 'pg_publication') from pg_publication where pubname = %s""",
        [name],
    ).fetchone()
    if row is None:
        return None
    lacks = [op for op, is_published in zip("cud", row[3:6], strict=True) if not is_published]
    return Publication(row[0], row[1], row[2], lacks, row[6])


def members(db: Connection, name: str) -> dict[int, Member]:
    return {row[0]: Member(*row[1:]) for row in db.execute(_MEMBERS, [name])}


def money_scale(db: Connection) -> int:
    return int(one_row(db, "select scale(0::money::numeric)")[0])
