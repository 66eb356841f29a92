"""What Tab offers: the server's names where a statement needs one, and otherwise keywords too."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import trio
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from kafkalite.sql._remote.server import SqlServer
from kafkalite.sql._syntax.parser import keywords
from kafkalite.sql._syntax.text import quote_name, quote_string
from kafkalite.sql._syntax.tokens import scan
from kafkalite.sql._types import SIMPLE_TYPES
from kafkalite.web.errors import HttpError

_TIMEOUT = 10.0  # It asks on a thread, so typing goes on meanwhile.
_QUESTIONS = """SHOW STREAMS EXTENDED; SHOW TABLES EXTENDED; SHOW TOPICS; SHOW QUERIES;
    SHOW FUNCTIONS; SHOW PROPERTIES;"""
_KIND_AFTER = {
    **dict.fromkeys(("FROM", "JOIN", "INTO", "STREAM", "TABLE", "DESCRIBE"), "sources"),
    **dict.fromkeys(("TERMINATE", "PAUSE", "RESUME", "EXPLAIN"), "queries"),
    **dict.fromkeys(("PRINT", "KAFKA_TOPIC"), "topics"),
    **dict.fromkeys(("SET", "UNSET"), "properties"),
    "FUNCTION": "functions",
}
_OTHER_WORDS = """EXIT HELP HISTORY OUTPUT SPOOL DECIMAL ROWTIME WINDOWSTART WINDOWEND KAFKA_TOPIC
    KEY_FORMAT VALUE_FORMAT PARTITIONS REPLICAS SECONDS MINUTES HOURS DAYS"""

Names = dict[str, list[str]]


class SqlCompleter(Completer):
    """Asks the server at the first Tab after each statement."""

    def __init__(self, connect: Callable[[], SqlServer]) -> None:
        self._connect = connect
        self._names: Names = {}

    def forget(self) -> None:
        self._names = {}

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        if not self._names:  # A server that did not answer is asked again.
            self._names = trio.run(self._ask)
        typed, choices = _choices(document.text_before_cursor, self._names)
        for choice in sorted(set(choices)):
            follows_case = typed.islower() and re.fullmatch(r"[A-Z0-9_]+", choice)
            yield Completion(choice.lower() if follows_case else choice, -len(typed))

    async def _ask(self) -> Names:
        async with contextlib.aclosing(self._connect()) as server:
            with trio.move_on_after(_TIMEOUT), contextlib.suppress(HttpError):
                entities = await server.execute(_QUESTIONS, {})
                with server.understanding():
                    return _names_in(*entities)
        return {}


def _names_in(*entities: dict[str, Any]) -> Names:
    streams, tables, topics, queries, functions, properties = entities
    sources = streams["sourceDescriptions"] + tables["sourceDescriptions"]
    return {
        "sources": [quote_name(source["name"]) for source in sources],
        "columns": [quote_name(field["name"]) for source in sources for field in source["fields"]],
        "topics": [topic["name"] for topic in topics["topics"]],
        "queries": [quote_name(query["id"]) for query in queries["queries"]],
        "functions": [function["name"] for function in functions["functions"]],
        "properties": [each["name"] for each in properties["properties"]],
    }


def _choices(text: str, names: Names) -> tuple[str, list[str]]:
    """The beginning of the word before the cursor, and what could stand there."""
    tokens = list(scan(text))
    typed = tokens.pop().written if tokens and tokens[-1].kind in ("word", "unclosed") else ""
    before = [token.value for token in tokens if token.kind != "space" and token.written != "="]
    kind = _KIND_AFTER.get(before[-1] if before else "", "")
    beginning = typed.lstrip("`'").upper()

    def matching(choices: Iterable[str]) -> list[str]:
        return [each for each in choices if each.lstrip("`'").upper().startswith(beginning)]

    if kind in ("topics", "properties"):
        return typed, matching(map(quote_string, names.get(kind, ())))
    if typed.startswith("'"):
        return typed, []
    anything = [*keywords(), *SIMPLE_TYPES, *_OTHER_WORDS.split()]
    anything += (
        name for each in ("sources", "columns", "functions") for name in names.get(each, ())
    )
    return typed, matching(names.get(kind, ())) or matching(anything)
