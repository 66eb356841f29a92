package main

import (
	"encoding/binary"
	"flag"
	"math"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func latency() func() report {
	size := flag.Int("size", 100, "bytes in a record's value, at least 8")
	rate := flag.Float64("rate", 1000, "records a second")
	duration := flag.Duration("duration", 5*time.Second, "how long to measure")
	warmUp := flag.Duration("warm-up", 500*time.Millisecond, "how long to send before measuring")
	busy := flag.Int("busy", 0, "write to only this many of the partitions that are read; 0 for all")

	return func() report {
		skipped, measured := int(warmUp.Seconds()**rate), int(duration.Seconds()**rate)
		if *size < 8 || measured < 1 {
			fail("-size must be at least 8, and -rate and -duration must allow for a record")
		}
		runtime.GOMAXPROCS(runtime.NumCPU() + 1) // One is held by sleepUntil.
		partitions, values := openTopic(), newValues(*size)
		ends := map[int32]kgo.Offset{}
		for partition, end := range endOffsets(partitions) {
			ends[int32(partition)] = kgo.NewOffset().At(end)
		}
		writer, reader := connect(), connectReaderAt(ends)
		if *busy > 0 {
			partitions = min(*busy, partitions)
		}
		writeToEach(writer, upTo(partitions), nil, nil)
		for waiting := partitions; waiting > 0; {
			poll(reader, func(*kgo.Record) { waiting-- })
		}

		watch := startStopwatch()
		began, count := watch.began, skipped+measured
		due := func(number int) time.Time {
			return began.Add(time.Duration(float64(number) / *rate * 1e9))
		}
		var written, read ledger
		flushed := make(chan error)
		go func() {
			for number := range count {
				value := slices.Clone(values.at(int64(number)))
				binary.BigEndian.PutUint64(value, uint64(number))
				sleepUntil(due(number))
				record := &kgo.Record{Partition: int32(number % partitions), Value: value}
				writer.Produce(ctx, record, func(record *kgo.Record, err error) {
					check(err)
					written.add(record)
				})
			}
			flushed <- writer.Flush(ctx)
		}()

		// From when it was due, so that a stall counts against every record that it holds up.
		delays := make([]float64, 0, measured)
		for read.records < int64(count) {
			poll(reader, func(record *kgo.Record) {
				read.add(record)
				if number := int(binary.BigEndian.Uint64(record.Value)); number >= skipped {
					delays = append(delays, time.Since(due(number)).Seconds()*1000)
				}
			})
		}
		check(<-flushed)
		mustMatch(written.String(), read)
		slices.Sort(delays)
		at := func(share float64) float64 { return delays[int(math.Ceil(share*float64(measured)))-1] }
		return report{
			"records": measured, "p50_ms": at(0.5), "p99_ms": at(0.99), "max_ms": at(1),
			"driver_cores": watch.rates(0, 0)["driver_cores"],
		}
	}
}

// sleepUntil asks the kernel, as time.Sleep can be a millisecond late.
func sleepUntil(instant time.Time) {
	for left := time.Until(instant); left > 0; left = time.Until(instant) {
		wait := syscall.NsecToTimeval(left.Nanoseconds())
		syscall.Select(0, nil, nil, nil, &wait)
	}
}
