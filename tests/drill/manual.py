"""The commands of docs/operate/operations.md."""

import re
from pathlib import Path

from tests.support.history import Violation

ROOT = Path(__file__).parents[2]


class Manual:
    def __init__(self):
        page = (ROOT / "docs/operate/operations.md").read_text()
        self._blocks = re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
        self._unread = set(self._blocks)

    def block(self, pattern):
        """The one block that matches."""
        found = [block for block in self._blocks if re.search(pattern, block)]
        if len(found) != 1:
            raise Violation(f"{len(found)} blocks of the page match {pattern!r}")
        self._unread.discard(found[0])
        return found[0]

    def check_all_read(self):
        if self._unread:
            raise Violation(f"the drill does not run this part of the page:\n{min(self._unread)}")
