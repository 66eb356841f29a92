"""`python -m kafkalite_cli kl-NAME ...`, for scripts that know the interpreter but not its PATH."""

import sys
from importlib import import_module

if len(sys.argv) < 2 or not sys.argv[1].startswith("kl-"):
    sys.exit("Usage: python -m kafkalite_cli kl-NAME [ARGUMENT]...")
name = sys.argv[1]
module = import_module(f"kafkalite_cli.{name.removeprefix('kl-').replace('-', '_')}")
module.main(sys.argv[2:], prog_name=name)
