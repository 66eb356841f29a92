"""A batch that is refused because of some of its records, which the reply then names (KIP-467)."""

from collections.abc import Sequence

from kafkalite.protocol.errors import ApiError

# A small compressed batch can hold a million bad records, and must not get a huge reply.
MAX_NAMED = 1000


class BadRecords(ApiError):
    """`faults` has the first `MAX_NAMED` of them: each one's index in the batch, and its fault."""

    def __init__(self, code: int, faults: Sequence[tuple[int, str]], count: int = 1) -> None:
        index, fault = faults[0]
        others = f", the first of {count} that are bad" if count > 1 else ""
        super().__init__(code, f"{fault} This is record {index} of the batch{others}.")
        self.faults = faults
