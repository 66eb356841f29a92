"""Partitions on disk: segments, indexes, leader epochs and producer state.

For one log, read `log`, `segment`, `index`, `epochs` and `producers`. `flusher` syncs it, and
`recovery` opens it after a crash. `retention` and `cleaner` (compaction) remove old records.

For the data directories, read `directories` (all of `log.dirs`), `directory` and `layout`. At a
start, `identity` says whose a directory is, and `discovery` finds its logs. `loss_detection` then
compares them with `broker_checkpoint` and `last_start`, to learn whether they may lack records.

All file access goes through `disk`, so that the simulation can cut the power.
"""
