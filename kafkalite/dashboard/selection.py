"""Which rows of a long list the viewer has asked for."""

from collections.abc import Callable, Iterable
from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct

T = TypeVar("T")
Row = TypeVar("Row")


class Page(Struct, Generic[T]):
    rows: list[T]
    first: int
    total: int


class Selection(Struct, frozen=True):
    filter: str = ""  # part of a name
    name: str = ""  # a whole one
    troubled: bool = False
    internal: bool = False
    deleted: bool = False
    id: Annotated[int, Meta(ge=0)] = 0  # of a schema
    version: Annotated[int, Meta(ge=0)] = 0  # of a subject, or 0 for the latest
    page: Annotated[int, Meta(ge=0)] = 0
    size: Annotated[int, Meta(ge=1, le=500)] = 30

    def page_of(self, items: list[T], row: Callable[[T], Row]) -> Page[Row]:
        first = min(self.page, max(len(items) - 1, 0) // self.size) * self.size
        return Page([row(item) for item in items[first : first + self.size]], first, len(items))


def matching(
    text: str, items: Iterable[T], names: Callable[[T], Iterable[str]] = lambda item: [str(item)]
) -> list[T]:
    """Those with the text in one of their names, the closest first and otherwise in order."""
    if not (text := text.strip()):
        return list(items)
    folded = text.casefold()

    def distance(item: T) -> tuple[bool, bool, bool] | None:
        return min(
            (
                (name != text, lower != folded, not lower.startswith(folded))
                for name in names(item)
                if folded in (lower := name.casefold())
            ),
            default=None,
        )

    found = [(how_far, item) for item in items if (how_far := distance(item))]
    return [item for _, item in sorted(found, key=lambda pair: pair[0])]
