"""The kl-* commands, with a module or a folder for each. `shared` holds what several of them use.

Imports stand at the top of a file, except those that cost 10 ms or more and that a run may not
need: trio (and so `Admin`, `Producer` and `Consumer`), kazoo, psutil, msgspec, the compression
codecs, TLS and SCRAM, and whatever imports them. trio alone takes longer to load than all of
`--help` takes to run, and the shell runs a command for every Tab that completes a flag.
"""
