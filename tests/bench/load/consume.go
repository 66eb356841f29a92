package main

import (
	"flag"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func consume() func() report {
	expect := flag.String("expect", "", "fail unless the topic holds exactly this ledger of produce's")
	duration := flag.Duration("duration", 0, "read it again and again, until this long has passed")

	return func() report {
		ends := endOffsets(openTopic())
		var read ledger
		var records, bytes int64
		watch := startStopwatch()
		for again := true; again; again = time.Since(watch.began) < *duration {
			read = readTo(ends, &bytes)
			records += read.records
			if *expect != "" {
				mustMatch(*expect, read)
			}
		}
		result := watch.rates(records, bytes)
		result["records"], result["ledger"] = read.records, read.String()
		return result
	}
}

func endOffsets(partitions int) []int64 {
	client := connect()
	defer client.Close()
	listed := must(kadm.NewClient(client).ListEndOffsets(ctx, *topic))
	check(listed.Error())
	ends := make([]int64, partitions)
	listed.Each(func(end kadm.ListedOffset) { ends[end.Partition] = end.Offset })
	return ends
}

func readTo(ends []int64, bytes *int64) (read ledger) {
	reader := connectReader(len(ends))
	defer func() { go reader.Close() }() // Closing may wait for a fetch, which is not reading.
	unfinished := 0
	for _, end := range ends {
		if end > 0 {
			unfinished++
		}
	}
	for unfinished > 0 {
		poll(reader, func(record *kgo.Record) {
			read.add(record)
			*bytes += int64(len(record.Value))
			if record.Offset+1 == ends[record.Partition] {
				unfinished--
			}
		})
	}
	return read
}
