"""The syntax tree of statements. Durations are in milliseconds."""

from dataclasses import dataclass, field
from typing import Literal as OneOf

from kafkalite.sql._syntax.expressions import Expression, Literal, Node, TypeName

Kind = OneOf["STREAM", "TABLE"]
Direction = OneOf["SOURCE", "SINK"]
WindowKind = OneOf["TUMBLING", "HOPPING", "SESSION"]
JoinKind = OneOf["INNER", "LEFT", "RIGHT", "FULL"]


@dataclass(frozen=True)
class Name(Node):
    """The name of a stream, table, type, function or query, and where it was written."""

    text: str


@dataclass(frozen=True)
class ColumnDefinition(Node):
    name: str
    type: TypeName
    role: OneOf["VALUE", "KEY", "PRIMARY KEY", "HEADERS", "HEADER"] = "VALUE"
    header: str | None = None


@dataclass(frozen=True)
class Property(Node):
    """One entry of a WITH clause. Its name is in upper case."""

    name: str
    value: Literal


@dataclass(frozen=True)
class Item(Node):
    expression: Expression
    alias: str | None


@dataclass(frozen=True)
class AllColumns(Node):
    """`*` or `source.*`."""

    source: str | None


@dataclass(frozen=True)
class AllFields(Node):
    """`struct->*`."""

    struct: Expression


@dataclass(frozen=True)
class Relation(Node):
    name: Name
    alias: str


@dataclass(frozen=True)
class Within(Node):
    before_ms: int
    after_ms: int
    grace_ms: int | None


@dataclass(frozen=True)
class Join(Node):
    kind: JoinKind
    relation: Relation
    within: Within | None
    condition: Expression


@dataclass(frozen=True)
class Window(Node):
    kind: WindowKind
    size_ms: int
    """For sessions, the gap."""
    advance_ms: int | None = None
    retention_ms: int | None = None
    grace_ms: int | None = None


@dataclass(frozen=True)
class Statement(Node):
    text: str = field(default="", compare=False, repr=False, kw_only=True)
    """As it was written, but with its variables replaced and always ending in a semicolon."""


@dataclass(frozen=True)
class Select(Statement):
    """On its own, it is a push query if it has EMIT and a pull query if not."""

    items: tuple[Item | AllColumns | AllFields, ...]
    relation: Relation
    joins: tuple[Join, ...]
    window: Window | None
    where: Expression | None
    group_by: tuple[Expression, ...]
    partition_by: tuple[Expression, ...]
    having: Expression | None
    emit: OneOf["CHANGES", "FINAL"] | None
    limit: int | None


@dataclass(frozen=True)
class Create(Statement):
    kind: Kind
    name: Name
    properties: tuple[Property, ...]
    or_replace: bool
    if_not_exists: bool


@dataclass(frozen=True)
class CreateSource(Create):
    columns: tuple[ColumnDefinition, ...]
    read_only: bool
    """CREATE SOURCE STREAM or CREATE SOURCE TABLE."""


@dataclass(frozen=True)
class CreateAs(Create):
    query: Select


@dataclass(frozen=True)
class InsertSelect(Statement):
    name: Name
    properties: tuple[Property, ...]
    query: Select


@dataclass(frozen=True)
class InsertValues(Statement):
    name: Name
    columns: tuple[Name, ...]
    values: tuple[Expression, ...]


@dataclass(frozen=True)
class Alter(Statement):
    kind: Kind
    name: Name
    added: tuple[ColumnDefinition, ...]


@dataclass(frozen=True)
class Drop(Statement):
    kind: Kind
    name: Name
    if_exists: bool
    delete_topic: bool


@dataclass(frozen=True)
class CreateType(Statement):
    name: Name
    type: TypeName
    if_not_exists: bool


@dataclass(frozen=True)
class DropType(Statement):
    name: Name
    if_exists: bool


@dataclass(frozen=True)
class Show(Statement):
    what: str
    """STREAMS, TABLES, TOPICS, ALL TOPICS, QUERIES, FUNCTIONS, TYPES, PROPERTIES or VARIABLES."""
    extended: bool


@dataclass(frozen=True)
class Describe(Statement):
    name: Name
    extended: bool


@dataclass(frozen=True)
class DescribeAll(Statement):
    kind: Kind
    extended: bool


@dataclass(frozen=True)
class DescribeFunction(Statement):
    name: Name


@dataclass(frozen=True)
class Explain(Statement):
    subject: Name | Select | CreateAs | InsertSelect
    """A name is a running query's id."""


@dataclass(frozen=True)
class Print(Statement):
    topic: str
    from_beginning: bool
    interval: int | None
    limit: int | None


@dataclass(frozen=True)
class Control(Statement):
    action: OneOf["TERMINATE", "PAUSE", "RESUME"]
    query_id: Name | None
    """None for ALL."""


@dataclass(frozen=True)
class Set(Statement):
    name: str
    value: str | None
    """None for UNSET."""


@dataclass(frozen=True)
class Define(Statement):
    name: str
    """As it was written: variables' names keep their case."""
    value: str | None
    """None for UNDEFINE."""


@dataclass(frozen=True)
class RunScript(Statement):
    path: str


@dataclass(frozen=True)
class AboutConnectors(Statement):
    """A Connect worker carries it out."""


@dataclass(frozen=True)
class CreateConnector(AboutConnectors):
    kind: Direction
    name: Name
    settings: tuple[tuple[str, str], ...] = field(repr=False)
    if_not_exists: bool


@dataclass(frozen=True)
class DropConnector(AboutConnectors):
    name: Name
    if_exists: bool


@dataclass(frozen=True)
class DescribeConnector(AboutConnectors):
    name: Name


@dataclass(frozen=True)
class ShowConnectors(AboutConnectors):
    kind: Direction | None


@dataclass(frozen=True)
class ShowPlugins(AboutConnectors):
    pass
