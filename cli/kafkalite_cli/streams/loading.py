"""From MODULE:APP to the user's App."""

import importlib
import inspect
import os
import sys
import sysconfig
import traceback
from itertools import dropwhile
from pathlib import Path
from types import ModuleType

import click

from kafkalite.streams import App
from kafkalite_cli.shared.command import DetailedError

_OUR_FILES = str(Path(inspect.getfile(App)).parents[1]) + os.sep, __file__, "<frozen importlib"


class ProgramError(DetailedError):
    """The user's code raised. Only its own frames are shown."""

    def __init__(self, message: str, cause: BaseException) -> None:
        super().__init__(message)
        shown = traceback.TracebackException.from_exception(cause)
        frames = [frame for frame in shown.stack if not frame.filename.startswith(_OUR_FILES)]
        shown.stack[:] = dropwhile(lambda frame: _is_pythons(frame.filename), frames)
        has_code = shown.stack or isinstance(cause, SyntaxError)
        self.details = "".join(shown.format()) if has_code else ""


def _is_pythons(filename: str) -> bool:
    inside = filename.removeprefix(sysconfig.get_path("stdlib") + os.sep)
    return (
        Path(inside).parts[0].removesuffix(".py") in sys.stdlib_module_names and inside != filename
    )


def load_app(program: str) -> App:
    where, _, name = program.partition(":")
    module = _import(where)
    apps = [key for key, value in vars(module).items() if isinstance(value, App)]
    if not name and len({id(getattr(module, each)) for each in apps}) == 1:
        name = apps[0]
    if not hasattr(module, name):
        problem = f"has no {name}" if name else "has several Apps" if apps else "has no App"
        choices = " or ".join(f"{where}:{each}" for each in apps)
        remedy = f"Give {choices}." if apps else "It needs a line such as: app = App(NAME)"
        raise click.ClickException(f"{module.__file__ or where} {problem}. {remedy}")
    found = getattr(module, name)
    if inspect.isfunction(found):
        try:
            found = found()
        except Exception as error:
            raise ProgramError(f"{program} failed: {error}", error) from None
    if not isinstance(found, App):
        raise click.ClickException(f"{program} gives a {type(found).__name__}, not an App.")
    return found


def _import(where: str) -> ModuleType:
    """As for `python -m` and `python FILE`, the program can import what lies beside it."""
    path = Path(where).expanduser()
    is_file = path.suffix == ".py" or os.sep in where
    if is_file:
        path = path.with_suffix(".py")
        path.stat()
    directory, name = (path.absolute().parent, path.stem) if is_file else (Path.cwd(), where)
    if not all(name.split(".")):
        raise click.UsageError(f"{where!r} is neither a module's name nor a .py file.")
    sys.path.insert(0, str(directory))
    if name in sys.modules and (directory / f"{name}.py").exists():
        raise click.ClickException(f"Python has a module called {name} already. Rename {name}.py.")
    run, App.run = App.run, _refuse_to_run  # type: ignore[method-assign]
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            message = f"There is no module {name} in {directory}, and none is installed."
            raise click.ClickException(message) from None
        raise ProgramError(f"Cannot import {name}: {error}", error) from None
    finally:
        App.run = run  # type: ignore[method-assign]


def _refuse_to_run(*_: object, **__: object) -> None:
    """The import would never end, and the command's flags would have no effect."""
    raise RuntimeError('it calls run(). Put that call under: if __name__ == "__main__":')
