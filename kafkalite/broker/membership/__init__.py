"""A broker's place in the cluster, as ZooKeeper records it, and the checks before it joins."""
