"""The controller: the one broker that decides where replicas live, who leads, and who is in sync.

Start with `leader_election`, where a partition's leader is chosen. `decisions` applies those rules
to each event, and `reassignment` moves replicas. None of the three does any I/O.

Then read what drives them. `controller_election` makes one broker the controller, and `controller`
runs its queue of `jobs`. `zookeeper_sync` watches ZooKeeper and stores each decision (with `reads`
and `writes`), and `publisher` tells the brokers. `eviction` notices a dead broker quickly. Clients'
requests go through `admin` to `topics`, `placement` and `deletions`.
"""
