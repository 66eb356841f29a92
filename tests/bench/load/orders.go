package main

import (
	"bytes"
	"flag"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const recordsPerMs = 10 // of event time

// shop is the input of the stream processors. Each record follows from its number, so that the
// check can work out what every result must be.
type shop struct {
	job                   *string
	keys, epoch, windowMs *int64
	fewKeys, fewUntil     *int64
	rising                *bool
}

func shopFlags() shop {
	return shop{
		flag.String("job", "filter", "filter, count or join"),
		flag.Int64("keys", 1000, "the number of customers"),
		flag.Int64("epoch", 0, "the timestamp of the first record"),
		flag.Int64("window-ms", 1000, "the size of the count's windows"),
		flag.Int64("few-keys", 1000, "the number of customers before few-until"),
		flag.Int64("few-until", 0, "the number of the first record that may have any customer"),
		flag.Bool("rising", false, "the customers first appear in the order of their keys"),
	}
}

func scramble(n int64) int64 {
	x := uint64(n) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return int64((x ^ x>>27) >> 1)
}

// customer goes through all of them once, and then picks at random.
func (s shop) customer(n int64) int64 {
	keys := *s.keys
	if n < *s.fewUntil {
		keys = *s.fewKeys
	}
	if n < keys {
		return n
	}
	return scramble(n) % keys
}

// key is out of order unless asked, since a B-tree has an easy time with rising keys.
func (s shop) key(n int64) []byte {
	number := uint32(s.customer(n)) * 2654435761
	if *s.rising {
		number = 1<<28 + uint32(s.customer(n))
	}
	return strconv.AppendUint([]byte("customer-"), uint64(number), 16)
}

func (s shop) isRow(n int64) bool { return *s.job == "join" && n < *s.keys }

func (s shop) timestamp(n int64) int64 {
	if s.isRow(n) {
		return *s.epoch - 1
	}
	return *s.epoch + n/recordsPerMs
}

func cents(n int64) int64    { return scramble(n+1) % 1000 }
func quantity(n int64) int64 { return 1 + n%5 }

func (s shop) value(n int64) []byte {
	if s.isRow(n) {
		return fmt.Appendf(nil, `{"name":"Customer %d","country":"NL"}`, n)
	}
	const order = `{"id":%d,"item":"item-%d","quantity":%d,"cents":%d,"channel":"web"}`
	return fmt.Appendf(nil, order, n, n%97, quantity(n), cents(n))
}

// order writes one transaction, so that a reader gets the whole backlog at the same instant.
func order() func() report {
	s := shopFlags()
	from := flag.Int64("from", 0, "the first record's number")
	to := flag.Int64("to", 0, "the number after the last record's")
	table := flag.String("table", "", "the topic for a join's customers")

	return func() report {
		client := connect(
			kgo.TransactionalID(*topic),
			kgo.TransactionTimeout(*timeout),
			kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), // murmur2, as in Java
			kgo.ProducerLinger(10*time.Millisecond),
			kgo.ProducerBatchMaxBytes(128<<10),
			kgo.MaxBufferedRecords(50_000),
		)
		check(client.BeginTransaction())
		for n := *from; n < *to; n++ {
			record := kgo.KeySliceRecord(s.key(n), s.value(n))
			record.Timestamp = time.UnixMilli(s.timestamp(n))
			if s.isRow(n) {
				record.Topic = *table
			}
			client.Produce(ctx, record, func(_ *kgo.Record, err error) { check(err) })
		}
		check(client.Flush(ctx))
		check(client.EndTransaction(ctx, kgo.TryCommit))
		return report{"records": *to - *from}
	}
}

func audit() func() report {
	s := shopFlags()
	to := flag.Int64("to", 0, "the number after the last input record's")
	final := flag.Bool("final", false, "a key's newest window may have no result yet")

	return func() report {
		if *s.job == "count" {
			return report{"results": s.auditCounts(*to, *final)}
		}
		return report{"results": s.auditEach(*to)}
	}
}

// result is nil for a record that has none.
func (s shop) result(n int64) []byte {
	if s.isRow(n) || *s.job == "filter" && cents(n) < 100 {
		return nil
	}
	if *s.job == "filter" {
		return fmt.Appendf(nil, `{"id":%d,"total":%d}`, n, cents(n)*quantity(n))
	}
	return fmt.Appendf(nil, `{"id":%d,"name":"Customer %d","cents":%d}`, n, s.customer(n), cents(n))
}

func (s shop) auditEach(to int64) int64 {
	seen := make([]bool, to)
	count := readCommitted(func(r *kgo.Record) {
		n := field(r, 0)
		if n >= to || seen[n] {
			fail("%s is repeated, or has no order", r.Value)
		}
		seen[n] = true
		key := s.key(n)
		if !bytes.EqualFold(r.Value, s.result(n)) || !bytes.Equal(r.Key, key) {
			fail("%s %s should be %s %s", r.Key, r.Value, key, s.result(n))
		}
	})
	for n := range to {
		if !seen[n] && s.result(n) != nil {
			fail("%s is missing", s.result(n))
		}
	}
	return count
}

func (s shop) auditCounts(to int64, final bool) int64 {
	type window struct{ key, start int64 }
	number := func(key []byte) int64 {
		key, _, _ = bytes.Cut(key, []byte{0}) // SQL puts the window's start behind it.
		return must(strconv.ParseInt(string(bytes.TrimPrefix(key, []byte("customer-"))), 16, 64))
	}
	told := map[window]int64{}
	count := readCommitted(func(r *kgo.Record) {
		told[window{number(r.Key), field(r, 0)}] = field(r, 1)
	})
	right, newest := make(map[window]int64, len(told)), map[int64]int64{}
	for n := range to {
		at := window{number(s.key(n)), s.timestamp(n) / *s.windowMs * *s.windowMs}
		right[at]++
		if final {
			newest[at.key] = at.start
		}
	}
	for at, total := range right {
		if found, ok := told[at]; found != total && (ok || newest[at.key] != at.start) {
			fail("customer-%x has %d orders from %d, not %d", at.key, total, at.start, found)
		}
		delete(told, at)
	}
	if len(told) > 0 {
		fail("%d windows have a result and no orders", len(told))
	}
	return count
}

// field is the number in one of a flat JSON object's fields.
func field(r *kgo.Record, index int) int64 {
	_, text, _ := bytes.Cut(bytes.SplitN(r.Value, []byte(","), index+2)[index], []byte(":"))
	return must(strconv.ParseInt(string(bytes.TrimSuffix(text, []byte("}"))), 10, 64))
}

// readCommitted needs every transaction to have ended, so that each partition ends in a marker.
func readCommitted(each func(*kgo.Record)) (count int64) {
	ends := endOffsets(openTopic())
	reader := connect(
		kgo.ConsumeTopics(*topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
	)
	left := int64(0)
	for _, end := range ends {
		left += min(end, 1)
	}
	for left > 0 {
		poll(reader, func(r *kgo.Record) {
			if !r.Attrs.IsControl() {
				each(r)
				count++
			}
			if r.Offset+1 == ends[r.Partition] {
				left--
			}
		})
	}
	return count
}
