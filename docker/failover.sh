#!/usr/bin/env bash
# Kills the container of a partition's leader between two rounds of writes, and checks that every
# record survives. It starts compose-cluster.yaml if that is not running, and leaves it running.
set -euo pipefail

file=$(dirname "$0")/compose-cluster.yaml
topic=failover-$$-$RANDOM
via=kafka-1 # the container that runs the commands

compose() { docker compose --file "$file" "$@"; }
topics() { compose exec -T "$via" kafka-topics.sh --topic "$topic" "$@" </dev/null; }
produce() { compose exec -T "$via" kafka-console-producer.sh --topic "$topic"; }
step() { printf '\n== %s\n' "$1"; }

step "Start ZooKeeper and three brokers"
compose up --wait

step "Write 1 to 1000 to a partition with three replicas"
topics --create --partitions 1 --replication-factor 3
seq 1 1000 | produce
topics --describe

leader=$(topics --describe | sed -n 's/.*Leader: \([0-9]*\).*/\1/p')
step "Kill its leader, kafka-$leader, and write 1001 to 2000"
via=kafka-$((leader % 3 + 1))
compose kill "kafka-$leader"
seq 1001 2000 | produce
topics --describe

step "Bring the dead broker back"
compose up --wait
topics --describe

step "Read everything"
compose exec -T "$via" kafka-console-consumer.sh --topic "$topic" --partition 0 --offset earliest \
    --max-messages 2000 --timeout-ms 30000 </dev/null | diff <(seq 1 2000) -
topics --delete
echo "All 2000 records came back, in order."
echo "To remove the cluster and its data: docker compose --file $file down --volumes"
