"""Rules about flags that Kafka's tools have and click lacks. Flags go by their spellings."""

import re
import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from kafkalite.net.security_settings import is_secret
from kafkalite_cli.shared.command import TYPED_ARGUMENTS

F = TypeVar("F", bound=Callable[..., Any])

INT32 = 2**31 - 1
INT64 = 2**63 - 1


class Number(click.IntRange):
    """A whole number that fits its field in a request, without the range in --help."""

    name = "N"  # as --help shows it

    def __init__(self, least: int = 0, most: int = INT32) -> None:
        super().__init__(least, most)

    def _describe_range(self) -> str:
        return ""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return super().convert(value, param, ctx)
        except click.BadParameter:
            self.fail(f"give a whole number from {self.min} to {self.max}, not {value!r}.")


class _Incomplete(click.ClickException):
    """A usage error that ends in a command to paste, and so must not end in "See --help"."""

    exit_code = click.UsageError.exit_code


def switch(flag: str, help: str) -> Callable[[F], F]:
    """A flag without a value, which the command reads through `given` or `choose`."""
    return click.option(flag, is_flag=True, expose_value=False, help=help)


def pairs(flag: str, name: str, help: str) -> Callable[[F], F]:
    """A flag that takes KEY=VALUE, and may be repeated."""
    return click.option(flag, name, multiple=True, metavar="KEY=VALUE", help=help)


def refused(*flags: str, because: str) -> Callable[[F], F]:
    """Flags of Kafka's that cannot be honoured. They stay out of --help."""

    def refuse(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
        if value is not None and not ctx.resilient_parsing:
            raise click.UsageError(f"{param.opts[0]} is not supported: {because}")

    def decorate(function: F) -> F:
        for flag in flags:
            click.option(
                flag, is_flag=False, flag_value="", hidden=True, expose_value=False, callback=refuse
            )(function)
        return function

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def given(*flags: str) -> list[str]:
    """Those of the flags that are on the command line."""
    ctx = click.get_current_context()
    names = {flag: param.name or "" for param in ctx.command.params for flag in param.opts}
    return [f for f in flags if ctx.get_parameter_source(names[f]) is ParameterSource.COMMANDLINE]


def at_most_one(*flags: str) -> str | None:
    found = given(*flags)
    if len(found) > 1:
        raise click.UsageError(f"{found[0]} and {found[1]} do not go together. Keep one.")
    return found[0] if found else None


def exactly_one(*flags: str) -> str:
    if found := at_most_one(*flags):
        return found
    raise click.UsageError(f"Give one of {either(flags)}.")


def choose(actions: Mapping[str, Collection[str]]) -> str:
    """Return the one action given. Each lists its flags, and refuses those of the others."""
    action = exactly_one(*actions)
    for flag in given(*(flag for flags in actions.values() for flag in flags)):
        if flag not in actions[action]:
            owners = [other for other, flags in actions.items() if flag in flags]
            raise click.UsageError(f"{flag} goes with {either(owners)}, not with {action}.")
    return action


def needs(flag: str, other: str) -> None:
    if given(flag) and not given(other):
        raise click.UsageError(f"{flag} needs {other} too.")


def ask_for(flag: str) -> str:
    """Ask a person for the value of a missing flag. A script gets the corrected command."""
    if sys.stdin.isatty() and sys.stderr.isatty():
        answer: str = click.prompt(flag.lstrip("-").capitalize(), err=True)
        return answer.strip()
    ctx = click.get_current_context()
    corrected = shlex.join([ctx.command_path, *ctx.meta[TYPED_ARGUMENTS], flag, "NAME"])
    if any(map(is_secret, corrected.split("=")[:-1])):  # A script's errors end up in logs.
        raise click.UsageError(f"{flag} is missing.")
    raise _Incomplete(f"{flag} is missing. Run: {corrected}")


def numbers(flag: str, text: str) -> list[int]:
    try:
        return [Number()(part) for part in text.split(",")]
    except click.BadParameter:
        raise click.UsageError(f"{flag} takes numbers as in 0,1,2, not {text!r}.") from None


class TopicFilter:
    """As in Kafka, commas part alternatives, and spaces and enclosing quotes do not count."""

    def __init__(self, text: str) -> None:
        parts = text.replace(" ", "").strip("\"'").split(",")
        # The dot in a plain name is no wildcard: deleting a.b must not delete a-b too.
        self.names = dict.fromkeys(part for part in parts if re.fullmatch(r"[\w.-]+", part))
        others = [part for part in parts if part not in self.names]
        if re.search(r"[({\[][^)}\]]*,", text):  # The comma is inside a group, as in (a,b,c).
            others = [re.escape(part) if part in self.names else part for part in parts]
            self.names = {}
        try:
            self._others = re.compile("|".join(others)) if others else None
        except (re.error, OverflowError) as error:
            raise click.UsageError(
                f"{text!r} is neither a topic nor a regular expression: {error}. "
                "Write .* for any text."
            ) from None

    def matches(self, topic: str) -> bool:
        return topic in self.names or bool(self._others and self._others.fullmatch(topic))

    def select(self, topics: Collection[str]) -> list[str]:
        return [
            name
            for name in (topics if self._others else self.names)
            if name in topics and self.matches(name)
        ]

    def missing(self, topics: Iterable[str]) -> list[str]:
        """The plain names that are not among the topics."""
        return sorted(self.names.keys() - topics)

    def pattern(self) -> re.Pattern[str]:
        others = [self._others.pattern] if self._others else []
        return re.compile("|".join([*others, *map(re.escape, self.names)]))


def either(flags: Collection[str]) -> str:
    *most, last = flags
    return f"{', '.join(most)} or {last}" if most else last
