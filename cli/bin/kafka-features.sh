#!/bin/sh
exec "$(dirname "$0")/kafkalite-run.sh" kl-features "$@"
