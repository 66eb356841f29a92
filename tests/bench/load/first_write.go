package main

import (
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func firstWrite() func() report {
	since := flag.Float64("since", 0, "the instant, in seconds since 1970; 0 for now")
	wait := flag.Bool("wait", false,
		`write once, print {"ready":true}, then read the instant from standard input`)

	return func() report {
		if *since == 0 {
			*since = now()
		}
		client, partitions := connect(), upTo(openTopic())
		value := fmt.Append(nil, *since) // unlike any earlier run's
		var written []*kgo.Record
		if *wait {
			written = writeToEach(client, partitions, nil, value)
			emit(report{"ready": true})
			must(fmt.Scan(since))
		}
		written = append(written, writeToEach(client, partitions, nil, value)...)
		seconds := now() - *since
		readBack(written)
		return report{"seconds": seconds, "partitions": len(partitions)}
	}
}

// readBack fails unless these records, given in order, are the next from where they were written.
func readBack(records []*kgo.Record) {
	var written, read ledger
	starts := map[int32]kgo.Offset{}
	for _, record := range slices.Backward(records) {
		written.add(record)
		starts[record.Partition] = kgo.NewOffset().At(record.Offset)
	}
	reader := connectReaderAt(starts)
	for read.records < written.records {
		poll(reader, read.add)
	}
	mustMatch(written.String(), read)
}

func now() float64 {
	return float64(time.Now().UnixMicro()) / 1e6
}
