"""The group coordinator: who is in each group, and the offsets that each has committed.

Read `step`, then the two membership protocols, `classic/` and `consumer/`, and `offsets/`, which
knows nothing of either. `protocols` passes each event to the right one, and `migration` moves a
group between them. These decide, and do no I/O. `coordinator` and `shard` give them requests and
the time. `writer` appends to `__consumer_offsets`, `replay` reads it back, and `records` tells its
records apart.
"""
