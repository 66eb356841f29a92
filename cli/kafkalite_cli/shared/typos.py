"""Names the fix for mistakes that come with commands pasted from web pages and old tutorials."""

from collections.abc import Sequence
from itertools import pairwise

import click

# The hyphen, and what word processors and blogs turn one or two of them into.
_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uff0d"
_NO_BREAK_SPACE = "\u00a0"


def explain_typo(args: Sequence[str], params: Sequence[click.Parameter]) -> str | None:
    """Given arguments that did not parse, describe the first typo in them, if there is one."""
    options = _by_spelling(params)
    spellings = {spelling.lstrip("-"): spelling for spelling in options if len(spelling) > 2}

    is_value = False
    for arg in args:
        typed = arg.partition("=")[0]
        name = typed.lstrip(_DASHES)
        if is_value and not arg.startswith("--"):
            is_value = False
        elif typed in options:
            is_value = typed == arg and not options[typed].is_flag
        elif _NO_BREAK_SPACE in arg:
            return f"{arg!r} holds a no-break space. Type the spaces in it again."
        elif name == "zookeeper" and "--bootstrap-server" in options:
            return (
                "This command talks to a broker, not to ZooKeeper. "
                f"Replace {typed} and its address with --bootstrap-server localhost:9092"
            )
        elif name in spellings:
            return _wrong_dashes(typed, name, spellings[name])
    return None


def explain_misread_flag(args: Sequence[str], params: Sequence[click.Parameter]) -> str | None:
    """Given arguments that did parse, describe one that click has dropped or misread."""
    options = _by_spelling(params)
    seen = set()
    for arg, following in pairwise([*args, ""]):
        typed = arg.partition("=")[0]
        option = options.get(typed)
        if option is None or option.is_flag:
            continue
        if typed == arg and following in options and not isinstance(option.flag_value, str):
            return f"{typed} needs a value before {following}."
        if option in seen and not option.multiple:
            return f"{typed} is given twice, and takes only one value."
        seen.add(option)
    return None


def _by_spelling(params: Sequence[click.Parameter]) -> dict[str, click.Option]:
    return {
        spelling: param
        for param in params
        if isinstance(param, click.Option)
        for spelling in (*param.opts, *param.secondary_opts)
    }


def _wrong_dashes(typed: str, name: str, meant: str) -> str:
    if typed == name:
        return f"'{typed}' lacks its dashes. Write {meant}"
    if not typed.isascii():
        return f"'{typed}' starts with a typographic dash. Type it with plain hyphens: {meant}"
    return f"'{typed}' has the wrong number of dashes. Write {meant}"
