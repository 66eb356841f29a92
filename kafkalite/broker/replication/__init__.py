"""Leaders and followers: the high watermark, the ISR, and copying logs between brokers.

Follow a record. `admission` checks it, and `partition` appends it to the leader's log. A follower's
`fetcher` asks for it (`messages`), the leader answers in `follower_sessions`, and `follower`
appends it, or first truncates its own log if the two have diverged. From the fetches, `leadership`
works out the high watermark and the ISR, and `isr_proposer` takes a change of ISR to the
controller.

`manager` gives each replica the role that the controller has chosen. `housekeeping` runs retention
and compaction, and `disk_faults` and `lost_logs` tell the controller what a disk has lost.
"""
