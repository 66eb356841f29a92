"""Telling a `for` loop that was left by `break` from one that an exception cut short.

After the first, the last record is finished, and after the second it is not. The consumer's `with`
block cannot tell which it was if the exception has been caught. Python tells an iterator nothing
either, but it drops it as the loop ends, and the instruction that does so shows why. Any doubt
counts as an exception, which at worst has one record read again.
"""

import dis
import sys
from collections.abc import Callable
from itertools import repeat, starmap
from types import FrameType
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

T = TypeVar("T")


class Loop(starmap, Generic[T]):  # type: ignore[type-arg]
    """The iterator of one `for` or `async for` statement. Its base calls `step` at C's speed."""

    def __new__(cls, step: Callable[[], T], on_break: Callable[[], None]) -> Self:
        return cast("Self", super().__new__(cls, step, repeat(())))

    def __init__(self, step: Callable[[], T], on_break: Callable[[], None]) -> None:
        self._on_break = on_break

    if TYPE_CHECKING:

        def __next__(self) -> T: ...
        def __anext__(self) -> T: ...
        def __aiter__(self) -> Self: ...
    else:
        __anext__, __aiter__ = starmap.__next__, starmap.__iter__

    def __del__(self) -> None:
        if (frame := sys._getframe().f_back) and _is_break(frame):
            self._on_break()


def _is_break(frame: FrameType) -> bool:
    """Whether it is at a `break` or `return`, other than one that leaves an `except` clause."""
    so_far = (dis.opname[code] for code in frame.f_code.co_code[frame.f_lasti :: -2])
    if next(so_far) not in ("POP_TOP", "POP_ITER"):
        return False
    previous = next(name for name in so_far if name != "SWAP")
    return not previous.startswith(("POP_EXCEPT", "DELETE_"))  # the end of `except ... as name`
