"""Carries out the Dockerfile's own instructions in a directory, on this machine's Python."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.builds import run_build

REPOSITORY = Path(__file__).parents[3]
DOCKER = REPOSITORY / "docker"

_IMAGE_PATH = re.compile(r"(?<![\w/.])/(opt|src|bitnami|var/lib/kafka|tmp/kafkalite)\b")


@dataclass
class Image:
    root: Path
    environment: dict = field(default_factory=dict)
    entrypoint: list = field(default_factory=list)
    healthcheck: list = field(default_factory=list)
    volumes: list = field(default_factory=list)

    def run(self, *command, **environment):
        environment = os.environ | self.environment | environment
        return subprocess.run(
            command, env=environment, cwd=self.root, capture_output=True, text=True, timeout=120
        )


def build(directory):
    # The base images' python, with none of our packages.
    (base := directory / "base").mkdir()
    (base / "python").symlink_to(Path(sys._base_executable).resolve())
    root = directory / "root"
    image = Image(root)
    for instruction, text in _instructions():
        text = _IMAGE_PATH.sub(lambda match: f"{root}{match[0]}", text)
        match instruction:
            case "FROM":
                if root.exists():
                    root.rename(directory / "build")  # Only what is copied from it survives.
                root.mkdir()
                image = Image(root, {"PATH": f"{base}:{os.defpath}", "PYTHONPATH": ""})
            case "COPY":
                _copy(shlex.split(text), root)
            case "ARG" | "ENV":
                for name, _, value in (word.partition("=") for word in shlex.split(text)):
                    image.environment[name] = value.replace("$PATH", image.environment["PATH"])
            case "RUN":
                # The base images have pip, which a system's own Python may not.
                text = text.replace("python -m pip", f"{shlex.quote(sys.executable)} -m pip")
                run_build(["sh", "-c", f"umask 022; {text}"], root, os.environ | image.environment)
            case "ENTRYPOINT":
                image.entrypoint = json.loads(text)
            case "HEALTHCHECK":
                image.healthcheck = json.loads(text.partition("CMD")[2])
            case "VOLUME":
                image.volumes += map(Path, text.split())
            case _:
                assert instruction in ("USER", "EXPOSE"), f"{instruction} would not be tested"
    return image


def _instructions():
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(r"^([A-Z]+) +(.*)", text, re.MULTILINE)


def _copy(words, root):
    *sources, target = words
    ignore = None
    if sources[0] == "--from=build":
        paths = [root.with_name("build") / Path(each).relative_to(root) for each in sources[1:]]
    else:
        allowed = re.findall(r"^!(.*)", (REPOSITORY / ".dockerignore").read_text(), re.MULTILINE)
        context = {path for pattern in allowed for path in REPOSITORY.glob(pattern)}
        paths = [REPOSITORY / each for each in sources]
        assert set(paths) <= context, ".dockerignore hides something that is copied"
        ignore = shutil.ignore_patterns("__pycache__")
    for path in paths:
        if path.is_dir():
            shutil.copytree(path, target, symlinks=True, ignore=ignore)
        else:
            Path(target).mkdir(parents=True, exist_ok=True)
            os.chmod(shutil.copy(path, target), 0o600)  # as from a checkout with umask 077
