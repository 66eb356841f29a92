"""Names the fix for mistakes that come with commands pasted from web pages and old tutorials."""

from collections.abc import Sequence

import click

# The hyphen, and what word processors and blogs turn one or two of them into.
_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uff0d"
_NO_BREAK_SPACE = "\u00a0"


def explain_slip(args: Sequence[str], params: Sequence[click.Parameter]) -> str | None:
    """Given arguments that did not parse, describe the first slip in them, if there is one."""
    options = {
        spelling: param
        for param in params
        if isinstance(param, click.Option)
        for spelling in (*param.opts, *param.secondary_opts)
    }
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


def _wrong_dashes(typed: str, name: str, meant: str) -> str:
    if typed == name:
        return f"'{typed}' lacks its dashes. Write {meant}"
    if not typed.isascii():
        return f"'{typed}' starts with a typographic dash. Type it with plain hyphens: {meant}"
    return f"'{typed}' has the wrong number of dashes. Write {meant}"
