"""Keeps one connection's work from holding up all the others."""

import trio

_TURN = 0.005


class Pacer:
    """Cheaper than a checkpoint at every step, which would cost a scheduler pass each time."""

    __slots__ = ("_turn_ends",)

    def __init__(self) -> None:
        self._turn_ends = 0.0

    def start_turn(self) -> None:
        self._turn_ends = trio.current_time() + _TURN

    async def share(self) -> None:
        """Let other tasks run, if this one has had its turn."""
        if trio.current_time() > self._turn_ends:
            await trio.lowlevel.checkpoint()
            self.start_turn()
