"""kl-init, which lays out a directory like an unpacked Kafka."""

import hashlib
import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import click

from kafkalite_cli.shared.command import command

# What each file held when we wrote it, which tells a user's edit from an older release's file.
_MANIFEST = ".kl-init.json"

_RUNNER = """\
#!/bin/sh
# Runs the kl-* command named by the first argument, from the installation that wrote this file.
python={python}

if [ ! -x "$python" ]; then
    echo "Error: $python is gone. Install kafkalite, and run kl-init on this directory again." >&2
    exit 127
fi
exec "$python" -P -m kafkalite_cli "$@"
"""
_ALIAS = '#!/bin/sh\nexec "$(dirname "$0")/kafkalite-run.sh" {name} "$@"\n'


@command(
    example="""
    kl-init ~/kafka
    export KAFKA_HOME=~/kafka PATH=~/kafka/bin:$PATH
    """
)
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    """Write bin/ and config/ into DIR, so that Kafka's tutorials work as they are.

    Run it again after an upgrade. Files that you have edited are kept.
    """
    directory = directory.expanduser().absolute()
    written = _read_manifest(directory)
    kept = []
    for name, content in _files().items():
        path = directory / name
        if not path.exists() or path.read_bytes() != content:
            if path.is_symlink() or (path.exists() and _digest(path) != written.get(name)):
                kept.append(path)
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        if name.startswith("bin/"):
            mode = path.stat().st_mode
            path.chmod(mode | (mode & 0o444) >> 2)  # Whoever may read it may run it.
        written[name] = _digest(path)
    (directory / _MANIFEST).write_text(json.dumps(written, indent=2) + "\n")

    for path in kept:
        click.echo(f"Kept your {path}. Delete it to get the stock one.")
    click.echo(f"{directory} is ready. To use it:")
    click.echo(f'  export KAFKA_HOME={shlex.quote(str(directory))}; PATH="$KAFKA_HOME/bin:$PATH"')


def _files() -> dict[str, bytes]:
    from importlib.metadata import distribution

    package = Path(__file__).parent
    home = package / "home" if (package / "home").is_dir() else package.parent  # wheel, checkout
    files = {
        path.relative_to(home).as_posix(): path.read_bytes()
        for pattern in ("bin/*", "config/**/*.properties")
        for path in sorted(home.glob(pattern))
    }
    runner = _RUNNER.format(python=shlex.quote(sys.executable))
    files["bin/kafkalite-run.sh"] = runner.encode(errors="surrogateescape")
    # Messages and docs name the kl-* commands, so those must be on the same PATH.
    for script in distribution("kafkalite").entry_points.select(group="console_scripts"):
        files[f"bin/{script.name}"] = _ALIAS.format(name=script.name).encode()
    return files


def _read_manifest(directory: Path) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(json.loads((directory / _MANIFEST).read_bytes()))
    return {}


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
