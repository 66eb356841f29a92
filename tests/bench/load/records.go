package main

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ledger sums up records, in any order. Two agree only if the same values are at the same offsets.
type ledger struct {
	records int64
	digest  uint64
}

func (l *ledger) add(r *kgo.Record) {
	place := (uint64(r.Offset)<<20 + uint64(r.Partition) + 1) * 0x9e3779b97f4a7c15
	mixed := (place ^ uint64(crc32.Checksum(r.Value, castagnoli))) * 0xbf58476d1ce4e5b9
	l.records++
	l.digest += mixed ^ mixed>>31
}

func (l ledger) String() string {
	return fmt.Sprintf("%d:%016x", l.records, l.digest)
}

func mustMatch(acknowledged string, read ledger) {
	if read.String() != acknowledged {
		fail("%s was acknowledged, but %s was read (records:digest)", acknowledged, read)
	}
}

// values cuts record values from a text of JSON events, which compresses as such logs do.
// The text is longer than any batch, so that no batch repeats itself.
type values struct {
	text []byte
	size int
}

func newValues(size int) values {
	random := rand.New(rand.NewPCG(1, 2))
	actions := []string{"view", "click", "search", "add_to_cart", "checkout", "login"}
	var text []byte
	for at := int64(1700000000000); len(text) < 2<<20+size; at += random.Int64N(50) {
		text = fmt.Appendf(text, `{"time":%d,"user":%d,"action":"%s","item":"%06x","cents":%d}`+"\n",
			at, random.IntN(100000), actions[random.IntN(len(actions))], random.IntN(1<<24),
			random.IntN(10000))
	}
	return values{text, size}
}

func (v values) at(number int64) []byte {
	start := number * int64(v.size) % int64(len(v.text)-v.size)
	return v.text[start : start+int64(v.size)]
}
