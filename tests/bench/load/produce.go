package main

import (
	"flag"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	recordOverhead = 10 // about what a record's length, attributes and deltas take
	batchOverhead  = 100
	produceKey     = 0
)

var stopping atomic.Bool

func produce() func() report {
	var w workload
	size := flag.Int("size", 1000, "bytes in a record's value")
	flag.IntVar(&w.batch, "batch", 1000000, "bytes in a batch, before compression")
	codec := flag.String("codec", "none", "none, gzip, snappy, lz4 or zstd")
	acks := flag.String("acks", "all", "all (and idempotent) or 1")
	connections := flag.Int("connections", 1, "separate clients")
	unbatched := flag.Bool("unbatched", false, "a client has one partition, and awaits each record")
	flag.DurationVar(&w.duration, "duration", 0, "stop after this long")
	count := flag.Int64("count", 0, "stop after this many records")
	rate := flag.Float64("rate", 0, "records a second; 0 for no limit")
	flag.Int64Var(&w.keys, "keys", 0, "cycle through this many keys; 0 for none")
	wait := flag.Bool("wait", false, `print {"ready":true}, and stop at a line on standard input`)

	return func() report {
		if w.duration <= 0 && *count <= 0 && !*wait {
			fail("give -duration, -count or -wait")
		}
		w.values, w.partitions = newValues(*size), openTopic()
		w.count = (*count + int64(*connections) - 1) / int64(*connections)
		w.rate = *rate / float64(*connections)
		var sizes batchSizes
		options := append(producerOptions(*codec, *acks, w.batch), kgo.WithHooks(&sizes))
		if !*unbatched {
			options = append(options, kgo.ProducerLinger(5*time.Millisecond))
		}

		writers := make([]*writer, *connections)
		inParallel(*connections, func(i int) {
			writers[i] = &writer{workload: w, client: connect(options...), own: upTo(w.partitions)}
			if *unbatched {
				writers[i].own = []int32{int32(i % w.partitions)}
			}
			writers[i].warmUp()
		})
		untimed := total(writers).records
		sizes.reset()
		if *wait {
			emit(report{"ready": true})
			go func() {
				fmt.Scanln()
				stopping.Store(true)
			}()
		}
		watch := startStopwatch()
		inParallel(*connections, func(i int) {
			began := watch.began
			if *rate > 0 { // Evenly spaced, or they would all send at the same instants.
				began = began.Add(time.Duration(float64(i) / *rate * 1e9))
			}
			if *unbatched {
				writers[i].oneByOne(began)
			} else {
				writers[i].inBatches(began)
			}
		})
		written := total(writers)
		timed := written.records - untimed
		result := watch.rates(timed, timed*int64(*size))
		result["records"], result["ledger"] = written.records, written.String()
		result["mean_batch_bytes"] = sizes.plain.Load() / max(sizes.batches.Load(), 1)
		result["requests"] = sizes.requests.Load()
		result["batches_per_request"] = float64(sizes.batches.Load()) / float64(max(sizes.requests.Load(), 1))
		result["compression"] = float64(sizes.plain.Load()) / float64(max(sizes.sent.Load(), 1))
		return result
	}
}

func producerOptions(codec, acks string, batch int) []kgo.Opt {
	compression, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "lz4": kgo.Lz4Compression(),
		"snappy": kgo.SnappyCompression(), "zstd": kgo.ZstdCompression(),
	}[codec]
	if !known {
		fail("unknown codec %q", codec)
	}
	options := []kgo.Opt{
		kgo.ProducerBatchCompression(compression),
		kgo.ProducerBatchMaxBytes(int32(batch)),
		kgo.MaxBufferedRecords(1 << 30), // The writer's runs bound the buffer.
	}
	switch acks {
	case "all":
		return options
	case "1":
		return append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(),
			kgo.MaxProduceRequestsInflightPerBroker(5)) // as many as with idempotence
	}
	fail("-acks must be all or 1")
	return nil
}

type workload struct {
	values     values
	partitions int
	batch      int
	keys       int64
	duration   time.Duration
	count      int64   // for each writer
	rate       float64 // for each writer
}

type writer struct {
	workload
	client       *kgo.Client
	own          []int32 // the partitions that it writes to
	sent         int64
	acknowledged ledger
}

// warmUp opens the connections and gets a producer id, before the clock starts.
func (w *writer) warmUp() {
	for _, record := range writeToEach(w.client, w.own, w.key(), w.values.at(0)) {
		w.acknowledged.add(record)
	}
}

func (w *writer) oneByOne(began time.Time) {
	for w.awaitTurn(began) {
		record := w.next(w.own[0])
		check(w.client.ProduceSync(ctx, &record).FirstErr())
		w.acknowledged.add(&record)
	}
}

// inBatches hands over a batch's worth of records at a time, and reuses them once acknowledged.
func (w *writer) inBatches(began time.Time) {
	length := max(1, (w.batch-batchOverhead)/(w.values.size+recordOverhead))
	// Enough to keep five requests in flight to every broker, within Java's 32 MiB buffer.
	free := make(chan *run, max(2, min(12*w.partitions, 32<<20/w.batch)))
	for range cap(free) {
		free <- newRun(length, &w.acknowledged, free)
	}
	for turn := 0; w.awaitTurn(began); turn++ {
		run := <-free
		records := run.records
		if w.count > 0 {
			records = records[:min(int64(length), w.count-w.sent)]
		}
		run.waiting = len(records)
		for i := range records {
			records[i] = w.next(w.own[turn%len(w.own)])
			w.client.Produce(ctx, &records[i], run.promise)
		}
	}
	check(w.client.Flush(ctx))
}

// awaitTurn keeps to the rate, and says whether there is more to send.
func (w *writer) awaitTurn(began time.Time) bool {
	if w.rate > 0 {
		time.Sleep(time.Until(began.Add(time.Duration(float64(w.sent) / w.rate * 1e9))))
	}
	return !stopping.Load() && (w.count == 0 || w.sent < w.count) &&
		(w.duration == 0 || time.Since(began) < w.duration)
}

func (w *writer) next(partition int32) kgo.Record {
	w.sent++
	return kgo.Record{Partition: partition, Key: w.key(), Value: w.values.at(w.sent)}
}

func (w *writer) key() []byte {
	if w.keys == 0 {
		return nil
	}
	return strconv.AppendInt(nil, w.sent%w.keys, 10)
}

type run struct {
	records []kgo.Record
	waiting int
	promise func(*kgo.Record, error)
}

func newRun(length int, acknowledged *ledger, free chan<- *run) *run {
	r := &run{records: make([]kgo.Record, length)}
	r.promise = func(record *kgo.Record, err error) { // A client calls its promises one at a time.
		check(err)
		acknowledged.add(record)
		if r.waiting--; r.waiting == 0 {
			free <- r
		}
	}
	return r
}

// batchSizes shows whether the batches that left were what was asked for.
type batchSizes struct{ requests, batches, plain, sent atomic.Int64 }

func (b *batchSizes) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if key == produceKey {
		b.requests.Add(1)
	}
}

func (b *batchSizes) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, m kgo.ProduceBatchMetrics) {
	b.batches.Add(1)
	b.plain.Add(int64(m.UncompressedBytes))
	b.sent.Add(int64(m.CompressedBytes))
}

func (b *batchSizes) reset() {
	b.requests.Store(0)
	b.batches.Store(0)
	b.plain.Store(0)
	b.sent.Store(0)
}

func total(writers []*writer) (sum ledger) {
	for _, w := range writers {
		sum.records += w.acknowledged.records
		sum.digest += w.acknowledged.digest
	}
	return sum
}

func inParallel(count int, work func(int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { work(i) })
	}
	group.Wait()
}
