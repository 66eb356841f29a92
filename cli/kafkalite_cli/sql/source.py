"""The text that the shell is given, as people type it or paste it from a tutorial."""

import re
from typing import NamedTuple

from rich.cells import cell_len

from kafkalite.records.escapes import visible
from kafkalite.sql import SqlError
from kafkalite.sql._syntax.secrets import masked
from kafkalite.sql._syntax.tokens import ends_with_semicolon, scan

_PROMPT = re.compile(r"(?:ksql|kl-sql)>")
# The shell's own commands end with their line.
_COMMAND = re.compile(
    r"""(exit|quit|help|clear|history|version|server|output([ \t]+\w+)?
        | set[ \t]+cli[ \t]+[\w-]+[ \t]+\w+ | spool[ \t]+(off|'[^'\n]*')
        )(?=[ \t]*(--.*)?$)""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_LINE_END = re.compile(r"[ \t]*$", re.MULTILINE)
_AROUND = 60  # characters shown on each side of a mistake


class Source(NamedTuple):
    text: str
    name: str = ""  # of a file

    def statements(self) -> str:
        """Plain SQL, in which everything that is left has the same line and column."""
        text = "\n".join(self._lines())
        edits, offset, skip_to, is_first = [], 0, 0, True
        for token in scan(text):
            start, offset = offset, offset + len(token.written)
            if token.kind == "space" or start < skip_to:
                continue
            if is_first and (prompt := _PROMPT.match(text, start)):
                edits.append((start, skip_to := prompt.end(), " " * len(prompt[0])))
            elif is_first and (command := _COMMAND.match(text, start)):
                edits.append((skip_to := command.end(), skip_to, ";"))
            elif token.written == "\\" and _LINE_END.match(text, offset):  # as early KSQL needed
                edits.append((start, offset, " "))
            else:
                is_first = token.written == ";"
        pieces: list[str] = []
        done = 0
        for start, end, new in edits:
            pieces += text[done:start], new
            done = end
        return "".join(pieces) + text[done:]

    def is_complete(self) -> bool:
        return self.is_empty() or ends_with_semicolon(self.statements())

    def is_empty(self) -> bool:
        return all(token.kind == "space" for token in scan(self.text))

    def explain(self, error: SqlError) -> str:
        """The message, and its line with a mark under the place."""
        assert error.at
        number, column = error.at
        lines = masked("\n".join(self._lines()), keep_places=True).split("\n")
        line = lines[number - 1].replace("\t", " ")
        before = visible(line[: column - 1][-_AROUND:])
        after = visible(line[column - 1 :][:_AROUND])
        place = f"{self.name}, line" if self.name else "Line"
        heading = visible(f"{place} {number}, column {column}: {error.message}")
        return f"{heading}\n  {before}{after}\n  {' ' * cell_len(before)}^"

    def _lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", self.text.removeprefix("\ufeff"))
