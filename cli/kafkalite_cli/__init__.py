"""The kl-* commands, with a module or a folder for each. `shared` holds what several of them use.

A command spends most of its time importing, so two kinds of import stand inside functions:

- What takes 10 ms or more, and so would slow --help and completion: trio, kazoo, psutil, msgspec,
  the compression codecs, TLS and SCRAM. `client.Admin` and its like load trio when first named.
- In `shared`, what only some runs need. Scripts call `kl-topics --list` in loops.
"""
