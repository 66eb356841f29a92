#!/bin/sh
# Runs the kl-* command named by the first argument, whether or not a virtual environment is active.
name=$1
shift
in_checkout=$(dirname "$0")/../../.venv/bin/$name

if [ -x "$in_checkout" ]; then
    exec "$in_checkout" "$@"
elif command -v "$name" >/dev/null; then
    exec "$name" "$@"
fi
echo "Error: $name is not installed. Run ./run demo once in the checkout, or put it on PATH." >&2
exit 127
