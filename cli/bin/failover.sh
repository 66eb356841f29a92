#!/usr/bin/env bash
# Kills a partition's leader between two rounds of writes, and checks that every record survives.
set -euo pipefail

bin=$(dirname "$0")
dir=$(mktemp -d "${KL_DIR:-${TMPDIR:-/tmp}}/kafkalite-failover.XXXXXX")

cluster() { "$bin/kafkalite-run.sh" kl-cluster "$@" --dir "$dir"; }
topics() { "$bin/kafka-topics.sh" --bootstrap-server "$servers" --topic numbers "$@"; }
produce() { "$bin/kafka-console-producer.sh" --bootstrap-server "$servers" --topic numbers; }
step() { printf '\n== %s\n' "$1"; }

trap 'cluster down >/dev/null 2>&1 || true; rm -rf "$dir"' EXIT

step "Start ZooKeeper and three brokers"
cluster up --detach --port "${KL_PORT:-0}"
servers=$(cluster status | awk '$1 == "Bootstrap" { print $2 }')

step "Write 1 to 1000 to a partition with three replicas"
topics --create --partitions 1 --replication-factor 3
seq 1 1000 | produce
topics --describe

step "Kill its leader, and write 1001 to 2000"
leader=$(topics --describe | sed -n 's/.*Leader: \([0-9]*\).*/\1/p')
cluster kill "$leader"
seq 1001 2000 | produce
topics --describe

step "Bring the dead broker back"
cluster start "$leader"
topics --describe

step "Read everything"
"$bin/kafka-console-consumer.sh" --bootstrap-server "$servers" --topic numbers \
    --partition 0 --offset earliest --max-messages 2000 --timeout-ms 10000 >"$dir/read"
seq 1 2000 | diff - "$dir/read"
echo "All 2000 records came back, in order."
