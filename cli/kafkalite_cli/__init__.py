"""The kl-* commands, one module each."""
