"""`./run smoke`: install kafkalite at both ends of what it allows, and use it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [
    requirement
    for extra in ("registry", "sql")
    for requirement in PROJECT["optional-dependencies"][extra]
    if not requirement.startswith("kafkalite[")
]


def lowest(wanted):
    return ["==".join(re.match(r"([\w-]+)>=([\w.]+)", each).groups()) for each in wanted]


def newest_python(scratch):
    if named := os.environ.get("KL_NEWEST_PYTHON"):
        return named
    if not shutil.which("micromamba"):
        sys.exit("Error: Name the newest Python in KL_NEWEST_PYTHON, or install micromamba.")
    create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", scratch / "python", "python"], check=True)
    return scratch / "python/bin/python"


def works(python, requirements, extras, directory, *, compiled):
    subprocess.run([python, "-m", "venv", directory], check=True)
    python = directory / "bin/python"
    install = [python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    env = os.environ | {"KL_COMPILE": str(int(compiled))}
    return not (
        subprocess.run([*install, ROOT, *requirements], env=env).returncode
        or subprocess.run([python, "-I", Path(__file__).with_name("use.py")]).returncode
        or subprocess.run([*install, *requirements, *extras]).returncode
        or subprocess.run([python, "-I", Path(__file__).with_name("use_extras.py")]).returncode
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        plain, extras = lowest(PROJECT["dependencies"]), lowest(EXTRAS)
        print("The lowest versions:", *plain, *extras, flush=True)
        results = [works(sys.executable, plain, extras, scratch / "lowest", compiled=False)]
        print("The newest Python and versions, compiled", flush=True)
        results += [works(newest_python(scratch), [], EXTRAS, scratch / "newest", compiled=True)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
