"""How one setting is declared. `config_keys` has them all."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from kafkalite.broker.metadata.value_kinds import Kind

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, eq=False)
class Setting(Generic[T_co]):
    name: str | None  # on a broker
    kind: Kind[T_co]
    default: str
    doc: str  # empty for a setting of Kafka's that is accepted and has no effect here
    topic_name: str | None = None
    live: bool = False  # whether a broker's value can be changed without a restart
    # Older broker names, in order of precedence, each with the factor that converts its unit.
    aliases: tuple[tuple[str, int], ...] = ()

    @property
    def broker_names(self) -> tuple[tuple[str, int], ...]:
        return ((self.name, 1), *self.aliases) if self.name else ()
