#!/usr/bin/env bash
# Starts ZooKeeper, then three brokers, one command at a time as a Kafka tutorial does.
# To stop them: kafka-server-stop.sh, then zookeeper-server-stop.sh. The data stays.
set -euo pipefail

bin=$(dirname "$0")
dir=${KL_DIR:-$HOME/.kafkalite/example}
zookeeper_port=${KL_ZOOKEEPER_PORT:-2181}
first_port=${KL_PORT:-9092}

old=${TMPDIR:-/tmp}/kafkalite-example
if [ -z "${KL_DIR:-}" ] && [ -O "$old/zookeeper" ] && [ ! -e "$dir" ]; then
    echo "Error: $old holds an earlier cluster. Move it to $dir, or name it in KL_DIR." >&2
    exit 1
fi

mkdir -p "$dir"
dir=$(cd "$dir" && pwd)

cat >"$dir/zookeeper.properties" <<END
dataDir=$dir/zookeeper
clientPort=$zookeeper_port
tickTime=500
END
"$bin/zookeeper-server-start.sh" -daemon "$dir/zookeeper.properties"

# If a broker cannot start, stop whatever has.
undo() {
    for id in 3 2 1; do
        "$bin/kafka-server-stop.sh" "$dir/server-$id.properties" 2>/dev/null || true
    done
    "$bin/zookeeper-server-stop.sh" "$dir/zookeeper.properties"
}
trap undo EXIT

for id in 1 2 3; do
    cat >"$dir/server-$id.properties" <<END
broker.id=$id
listeners=PLAINTEXT://127.0.0.1:$((first_port + id - 1))
log.dirs=$dir/broker-$id
zookeeper.connect=127.0.0.1:$zookeeper_port
END
    "$bin/kafka-server-start.sh" -daemon "$dir/server-$id.properties"
done

trap - EXIT
echo "Three brokers are up. Try: $bin/kafka-topics.sh --bootstrap-server 127.0.0.1:$first_port --list"
