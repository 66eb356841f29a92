"""Keeps one long piece of work from holding up all the others."""

import trio

from kafkalite.net.turns import TURN_SECONDS, Turns


class Pacer:
    """Cheaper than a checkpoint at every step, which would cost a scheduler pass each time."""

    __slots__ = ("_turns", "turn_ends")

    def __init__(self, turns: Turns | None = None) -> None:
        """`turns` is for work that may begin in one of them."""
        self.turn_ends = 0.0
        self._turns = turns

    def start_turn(self) -> None:
        self.turn_ends = trio.current_time() + TURN_SECONDS

    async def share(self) -> None:
        """Let other tasks run, if this one has had its turn."""
        if trio.current_time() > self.turn_ends:
            if self._turns:
                await self._turns.leave()
            await trio.lowlevel.checkpoint()
            self.start_turn()
