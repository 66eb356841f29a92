// franz-go behind the commands of ../../README.md.
package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	. "clients/contract"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	ctx    = context.Background()
	codecs = map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}
	common = []kgo.Opt{
		kgo.SeedBrokers(strings.Split(os.Args[1], ",")...),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)),
	}
	admin = kadm.NewClient(Must(kgo.NewClient(common...)))

	producer, consumer *kgo.Client
	// A transaction takes offsets only in a session, where one client both reads and writes.
	session       *kgo.GroupTransactSession
	transactional []kgo.Opt
)

func main() {
	Serve("github.com/twmb/franz-go", run)
}

func run(command string, call *Call) {
	switch command {
	case "producer":
		openProducer(call.Args)
	case "send":
		send(call)
	case "begin":
		if session != nil {
			Check(session.Begin())
		} else {
			Check(producer.BeginTransaction())
		}
	case "commit", "abort":
		end(command == "commit")
	case "send-offset":
		// The session sends what it has polled, when it commits.
	case "consumer":
		openConsumer(call.Args[0], call.Args[1], call.Args[2], slices.Contains(call.Args[3:], "consumer"))
	case "poll":
		poll(call)
	case "commit-offset":
		last := kgo.Record{Topic: call.Args[0], Partition: int32(call.Int(1)), LeaderEpoch: -1}
		last.Offset = call.Int(2) - 1
		Check(consumer.CommitRecords(ctx, &last))
	case "close":
		if consumer != nil {
			consumer.Close()
		}
		if producer != nil && producer != consumer {
			producer.Close()
		}
		producer, consumer, session, transactional = nil, nil, nil, nil
	default:
		administer(command, call)
	}
}

func openProducer(args []string) {
	options := []kgo.Opt{
		kgo.ProducerBatchCompression(codecs[args[0]]),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}
	if len(args) > 1 {
		options = append(options, kgo.TransactionalID(args[1]))
		transactional = options
	}
	producer = Must(kgo.NewClient(slices.Concat(common, options)...))
}

func send(call *Call) {
	var records []*kgo.Record
	for _, pair := range call.Args[2:] {
		key, value, _ := strings.Cut(pair, ":")
		record := kgo.KeyStringRecord(key, value)
		record.Topic, record.Partition = call.Args[0], int32(call.Int(1))
		record.Headers = []kgo.RecordHeader{{Key: "from", Value: []byte("test")}}
		records = append(records, record)
	}
	Check(producer.ProduceSync(ctx, records...).FirstErr())
	for _, record := range records {
		call.Add("%d", record.Offset)
	}
}

func end(commit bool) {
	if session == nil {
		Check(producer.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
	} else if Must(session.End(ctx, kgo.TransactionEndTry(commit))) != commit {
		panic("the session aborted")
	}
}

func openConsumer(topic, group, isolation string, serverSide bool) {
	options := slices.Concat(common, transactional, []kgo.Opt{
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(200 * time.Millisecond),
		kgo.FetchMaxWait(100 * time.Millisecond),
	})
	if serverSide {
		options = append(options, kgo.ServerSideBalancer())
	}
	if isolation == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if transactional == nil {
		consumer = Must(kgo.NewClient(options...))
		return
	}
	producer.Close()
	session = Must(kgo.NewGroupTransactSession(options...))
	producer, consumer = session.Client(), session.Client()
}

func poll(call *Call) {
	moment, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	fetches := consumer.PollFetches(moment)
	fetches.EachError(func(_ string, _ int32, err error) {
		// The second only tells that the client is joining its group again.
		var rejoining *kgo.ErrGroupSession
		if !errors.Is(err, context.DeadlineExceeded) && !errors.As(err, &rejoining) {
			panic(err)
		}
	})
	for _, record := range fetches.Records() {
		call.Add("%d:%d:%s:%s", record.Partition, record.Offset, record.Key, record.Value)
	}
}

func administer(command string, call *Call) {
	if command == "list-groups" {
		call.Add("%s", strings.Join(Must(admin.ListGroups(ctx)).Groups(), " "))
		return
	}
	name := call.Args[0]
	switch command {
	case "create-topic":
		configs := map[string]*string{call.Args[2]: &call.Args[3]}
		Must(admin.CreateTopic(ctx, int32(call.Int(1)), 3, configs, name))
	case "describe-topic":
		for index, partition := range Must(admin.ListTopics(ctx, name))[name].Partitions {
			call.Add("%d:%d", index, partition.Leader)
		}
	case "add-partitions":
		Check(Must(admin.UpdatePartitions(ctx, int(call.Int(1)), name)).Error())
	case "delete-topic":
		Must(admin.DeleteTopic(ctx, name))
	case "describe-config":
		for _, config := range Must(admin.DescribeTopicConfigs(ctx, name))[0].Configs {
			if config.Key == call.Args[1] {
				call.Add("%s", config.MaybeValue())
			}
		}
	case "alter-config":
		edits := []kadm.AlterConfig{{Name: call.Args[1], Value: &call.Args[2]}}
		Check(Must(admin.AlterTopicConfigs(ctx, edits, name))[0].Err)
	case "delete-records":
		var before kadm.Offsets
		before.AddOffset(name, int32(call.Int(1)), call.Int(2), -1)
		Check(Must(admin.DeleteRecords(ctx, before)).Error())
	case "describe-group":
		group := Must(admin.DescribeGroups(ctx, name))[name]
		call.Add("%s %d", group.State, len(group.Members))
	case "group-offsets":
		for _, offset := range Must(admin.FetchOffsets(ctx, name)).Sorted() {
			call.Add("%d:%d", offset.Partition, offset.At)
		}
	case "delete-group":
		Must(admin.DeleteGroup(ctx, name))
	case "describe-transaction":
		call.Add("%s", Must(admin.DescribeTransactions(ctx, name))[name].State)
	default:
		panic("unknown command " + command)
	}
}
