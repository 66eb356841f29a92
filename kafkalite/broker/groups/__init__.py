"""The group coordinator: who is in each group, and the offsets that each has committed.

Read `step`, then `classic/` (the membership protocol) and `offsets/`, which knows nothing of it.
These decide, and do no I/O. `coordinator` and `shard` give them requests and the time. `writer`
appends to `__consumer_offsets`, `replay` reads it back, and `records` tells its records apart.
Only `coordinator`, `shard`, `replay` and `records` know which membership protocols there are.
"""
