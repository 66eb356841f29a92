package main

import (
	"flag"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func transact() func() report {
	connections := flag.Int("connections", 1, "producers, each with a transactional id")
	size := flag.Int("size", 100, "bytes in a record's value")
	spread := flag.Int("spread", 2, "the partitions that a transaction writes a record to")
	duration := flag.Duration("duration", time.Second, "stop after this long")

	return func() report {
		values, partitions := newValues(*size), openTopic()
		writers := make([]*writer, *connections)
		inParallel(*connections, func(i int) {
			w := &writer{workload: workload{values: values, duration: *duration}}
			w.client = connect(patiently, kgo.TransactionalID(fmt.Sprint("bench-", i)))
			for place := range *spread {
				w.own = append(w.own, int32((i+place)%partitions))
			}
			w.transaction()
			writers[i] = w
		})
		untimed := total(writers).records
		watch := startStopwatch()
		inParallel(*connections, func(i int) {
			for writers[i].awaitTurn(watch.began) {
				writers[i].transaction()
			}
		})
		written := total(writers)
		result := watch.counted((written.records - untimed) / int64(*spread))
		mustBeCommitted(written)
		return result
	}
}

func (w *writer) transaction() {
	check(w.client.BeginTransaction())
	w.sent++
	records := writeToEach(w.client, w.own, nil, w.values.at(w.sent))
	check(w.client.EndTransaction(ctx, kgo.TryCommit))
	for _, record := range records {
		w.acknowledged.add(record)
	}
}

func mustBeCommitted(written ledger) {
	reader := connect(kgo.ConsumeTopics(*topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var read ledger
	for read.records < written.records {
		poll(reader, read.add)
	}
	mustMatch(written.String(), read)
}

// counted is the rate of something that has no size.
func (s stopwatch) counted(count int64) report {
	rates := s.rates(count, 0)
	return report{"count": count, "done_per_s": rates["records_per_s"], "driver_cores": rates["driver_cores"]}
}
