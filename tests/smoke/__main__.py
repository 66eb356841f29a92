"""`./run smoke`: install kafkalite at both ends of what it allows, and use it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
QUIET = "--quiet", "--disable-pip-version-check"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {
    requirement
    for extra in ("registry", "sql", "connect")
    for requirement in PROJECT["optional-dependencies"][extra]
    if not requirement.startswith("kafkalite[")
}


def lowest(wanted):
    return ["==".join(re.match(r"([\w\[\]-]+)>=([\w.]+)", each).groups()) for each in wanted]


def newest_python(scratch):
    if named := os.environ.get("KL_NEWEST_PYTHON"):
        return named
    if not shutil.which("micromamba"):
        sys.exit("Error: Name the newest Python in KL_NEWEST_PYTHON, or install micromamba.")
    create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", scratch / "python", "python"], check=True)
    return scratch / "python/bin/python"


def git_url(scratch):
    """Of a repository with the files as they are now, committed or not."""
    repository = scratch / "repository"
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=smoke", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    subprocess.run([*git, "add", "--all"], check=True, cwd=ROOT)
    subprocess.run([*git, "commit", "--quiet", "--message=Smoke"], check=True, cwd=ROOT)
    return f"git+{repository.as_uri()}"


def wheel(python, scratch, env):
    build = [python, "-I", "-m", "pip", "wheel", *QUIET, "--no-deps", "--wheel-dir", scratch, ROOT]
    subprocess.run(build, check=True, env=env)
    (made,) = scratch.glob("*.whl")
    return made


def advice(directory):
    """The command that a demo prints when it lacks its extras."""
    demo = [directory / "bin/kl-demo", "pipeline"]
    refusal = subprocess.run(demo, cwd=directory, stderr=subprocess.PIPE, text=True).stderr
    print(refusal, end="", flush=True)
    return shlex.split(refusal.partition("Install it with: ")[2])


def works(python, directory, source, requirements, extras, *, compiled):
    """With no `source`, from a wheel. The extras are installed as the product says."""
    subprocess.run([python, "-m", "venv", directory], check=True)
    python = directory / "bin/python"
    env = os.environ | {"KL_COMPILE": str(int(compiled))}
    env.pop("PYTHONPATH", None)
    source = source or wheel(python, directory, env)

    def passes(*command):
        return not subprocess.run(command, env=env, cwd=directory).returncode

    return (
        passes(python, "-I", "-m", "pip", "install", *QUIET, source, *requirements)
        and passes(python, "-I", HERE / "use.py")
        and bool(install := advice(directory))
        and passes(*install, *QUIET, *requirements, *extras)
        and passes(python, "-I", HERE / "use_extras.py")
        and passes(python, "-I", HERE / "use_connect.py")
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        plain, extras = lowest(PROJECT["dependencies"]), lowest(sorted(EXTRAS))
        print("From a git URL, with the lowest versions:", *plain, *extras, flush=True)
        url = git_url(scratch)
        results = [works(sys.executable, scratch / "lowest", url, plain, extras, compiled=False)]
        print("From a compiled wheel, with the newest Python and versions", flush=True)
        results += [works(newest_python(scratch), scratch / "newest", None, [], [], compiled=True)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
