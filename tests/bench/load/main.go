// Load drives any Kafka cluster through franz-go, and prints what it measured as JSON.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const usage = `Usage: load COMMAND [FLAG]...   (load COMMAND -h lists the flags)

  produce      Write as fast as possible, or at a rate
  consume      Read a topic to its end, and compare that with what produce reported
  latency      Write at a fixed rate, and time each record from when it was due until it is read
  first-write  Time from an instant until every partition has acknowledged a write, and read it back
  transact     Commit transactions as fast as possible, and read them back
  commit       Commit offsets as fast as possible, and fetch them back
  rebalance    Rebalance one group again and again, and check each assignment
  order        Write the input of a stream processor
  audit        Check all of a stream processor's results`

var (
	bootstrap = flag.String("bootstrap", "localhost:9092", "brokers, joined by commas")
	topic     = flag.String("topic", "bench", "the topic")
	create    = flag.Int("create", 0, "first create the topic, with this many partitions")
	replicas  = flag.Int("replicas", 3, "the replication factor for -create")
	timeout   = flag.Duration("timeout", 5*time.Minute, "fail after this long")
	authority = flag.String("truststore", "", "use TLS, and trust the certificates in this PEM file")
	announce  = flag.Bool("announce", false, `print {"timing":true} when the clock starts`)
	// Short, so that a wait measures the cluster and not the client's timers.
	backoff = flag.Duration("backoff", 10*time.Millisecond, "between retries, at least 10ms")

	ctx = context.Background()
)

type report map[string]any

func main() {
	// Each command declares its own flags, and returns what to run once they are parsed.
	commands := map[string]func() func() report{
		"produce": produce, "consume": consume, "latency": latency, "first-write": firstWrite,
		"transact": transact, "commit": commit, "rebalance": rebalance, "order": order, "audit": audit,
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fail(usage)
	}
	run := commands[os.Args[1]]()
	check(flag.CommandLine.Parse(os.Args[2:]))
	if flag.NArg() > 0 {
		fail("unexpected argument %q", flag.Arg(0))
	}
	time.AfterFunc(*timeout, func() { fail("not done after %v", *timeout) })
	ballast := make([]byte, 128<<20) // Never touched. It makes collections rare.
	emit(run())
	runtime.KeepAlive(ballast)
}

func emit(r report) {
	check(json.NewEncoder(os.Stdout).Encode(r))
}

func fail(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func connect(options ...kgo.Opt) *kgo.Client {
	if *authority != "" {
		trusted := x509.NewCertPool()
		if !trusted.AppendCertsFromPEM(must(os.ReadFile(*authority))) {
			fail("%s holds no certificate", *authority)
		}
		options = append(options, kgo.DialTLSConfig(&tls.Config{RootCAs: trusted}))
	}
	return must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(*bootstrap, ",")...),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(*backoff),
		kgo.RetryBackoffFn(func(int) time.Duration { return *backoff }),
		kgo.UnknownTopicRetries(-1),
		kgo.DefaultProduceTopic(*topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
	}, options...)...))
}

// stopwatch measures the timed part of a command, and this program's share of the machine in it.
type stopwatch struct {
	began time.Time
	cpu   float64
}

func startStopwatch() stopwatch {
	if *announce {
		emit(report{"timing": true})
	}
	return stopwatch{time.Now(), cpuSeconds()}
}

func (s stopwatch) rates(records, bytes int64) report {
	seconds := time.Since(s.began).Seconds()
	return report{
		"seconds":       seconds,
		"bytes":         bytes,
		"records_per_s": float64(records) / seconds,
		"mb_per_s":      float64(bytes) / 1e6 / seconds,
		"driver_cores":  (cpuSeconds() - s.cpu) / seconds,
	}
}

func cpuSeconds() float64 {
	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9
}
