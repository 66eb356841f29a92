"""Runs one target under atheris: `python -m tests.fuzz TARGET --seconds N`."""

import argparse
import importlib
import logging
import sys
import tempfile
from pathlib import Path

from tests.fuzz import TARGETS, seeded_inputs


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    try:
        import atheris
    except ImportError:
        sys.exit("Error: atheris is missing. Install it with: .venv/bin/pip install atheris")
    with atheris.instrument_imports(include=["kafkalite", "kafkalite_zk"]):
        target = importlib.import_module(f"tests.fuzz.{arguments.target}")
    logging.getLogger().addHandler(logging.NullHandler())

    corpus = Path(tempfile.mkdtemp(prefix="kafkalite-fuzz-"))
    for number, data in enumerate(seeded_inputs(arguments.target, 20)):
        (corpus / str(number)).write_bytes(data)
    options = [
        f"-max_total_time={arguments.seconds}",
        f"-artifact_prefix={corpus}/",
        "-timeout=30",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *options], target.check)
    atheris.Fuzz()


main()
