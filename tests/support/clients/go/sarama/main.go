// sarama behind the commands of ../../README.md.
package main

import (
	"context"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "clients/contract"

	"github.com/IBM/sarama"
)

var (
	bootstrap = strings.Split(os.Args[1], ",")
	producer  sarama.SyncProducer
	consumer  *member
)

func main() {
	sarama.Logger = log.New(os.Stderr, "", log.Lmicroseconds)
	Serve("github.com/IBM/sarama", run)
}

func run(command string, call *Call) {
	switch command {
	case "producer":
		openProducer(call.Args)
	case "send":
		send(call)
	case "begin":
		Check(producer.BeginTxn())
	case "commit":
		Check(producer.CommitTxn())
	case "abort":
		Check(producer.AbortTxn())
	case "send-offset":
		offsets := map[string][]*sarama.PartitionOffsetMetadata{
			call.Args[0]: {{Partition: int32(call.Int(1)), Offset: call.Int(2)}},
		}
		identity := sarama.NewConsumerGroupMetadataFromSession(consumer.current(), consumer.id, nil)
		Check(producer.AddOffsetsToTxnWithGroupMetadata(offsets, identity))
	case "consumer":
		consumer = join(call.Args[0], call.Args[1], call.Args[2])
	case "poll":
		time.Sleep(50 * time.Millisecond)
		for range len(consumer.received) {
			record := <-consumer.received
			call.Add("%d:%d:%s:%s", record.Partition, record.Offset, record.Key, record.Value)
		}
	case "commit-offset":
		consumer.current().MarkOffset(call.Args[0], int32(call.Int(1)), call.Int(2), "")
		consumer.current().Commit()
	case "close":
		if consumer != nil {
			consumer.leave()
		}
		if producer != nil {
			producer.Close()
		}
		producer, consumer = nil, nil
	default:
		admin := Must(sarama.NewClusterAdmin(bootstrap, newConfig()))
		defer admin.Close()
		administer(admin, command, call)
	}
}

func newConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.V3_9_0_0
	return config
}

func openProducer(args []string) {
	config := newConfig()
	Check(config.Producer.Compression.UnmarshalText([]byte(args[0])))
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Return.Successes = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Idempotent, config.Net.MaxOpenRequests = true, 1
	config.Producer.Retry.Max = 300 // The default gives up within half a second.
	if len(args) > 1 {
		config.Producer.Transaction.ID = args[1]
	}
	producer = Must(sarama.NewSyncProducer(bootstrap, config))
}

func send(call *Call) {
	var messages []*sarama.ProducerMessage
	for _, pair := range call.Args[2:] {
		key, value, _ := strings.Cut(pair, ":")
		messages = append(messages, &sarama.ProducerMessage{
			Topic:     call.Args[0],
			Partition: int32(call.Int(1)),
			Key:       sarama.StringEncoder(key),
			Value:     sarama.StringEncoder(value),
			Headers:   []sarama.RecordHeader{{Key: []byte("from"), Value: []byte("test")}},
		})
	}
	if failures, failed := producer.SendMessages(messages).(sarama.ProducerErrors); failed {
		panic(failures[0])
	}
	for _, message := range messages {
		call.Add("%d", message.Offset)
	}
}

// member is a sarama.ConsumerGroupHandler.
type member struct {
	id       string
	session  atomic.Value
	received chan *sarama.ConsumerMessage
	leave    func()
}

func join(topic, id, isolation string) *member {
	config := newConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Enable = false
	config.Consumer.Group.Heartbeat.Interval = 200 * time.Millisecond
	config.Consumer.MaxWaitTime = 100 * time.Millisecond
	if isolation == "read_committed" {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	group := Must(sarama.NewConsumerGroup(bootstrap, id, config))
	ctx, cancel := context.WithCancel(context.Background())
	joined := &member{id: id, received: make(chan *sarama.ConsumerMessage, 10_000)}
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil { // Each turn is one generation of the group.
			log.Println("the session ended:", group.Consume(ctx, []string{topic}, joined))
		}
	})
	joined.leave = func() {
		cancel()
		running.Wait()
		group.Close()
	}
	return joined
}

func (m *member) current() sarama.ConsumerGroupSession {
	return m.session.Load().(sarama.ConsumerGroupSession)
}

func (m *member) Setup(session sarama.ConsumerGroupSession) error {
	m.session.Store(session)
	return nil
}

func (m *member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *member) ConsumeClaim(_ sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for record := range claim.Messages() {
		m.received <- record
	}
	return nil
}

func administer(admin sarama.ClusterAdmin, command string, call *Call) {
	if command == "list-groups" {
		for group := range Must(admin.ListConsumerGroups()) {
			call.Add("%s", group)
		}
		return
	}
	name := call.Args[0]
	switch command {
	case "create-topic":
		detail := sarama.TopicDetail{NumPartitions: int32(call.Int(1)), ReplicationFactor: 3}
		detail.ConfigEntries = map[string]*string{call.Args[2]: &call.Args[3]}
		Check(admin.CreateTopic(name, &detail, false))
	case "describe-topic":
		for _, partition := range Must(admin.DescribeTopics([]string{name}))[0].Partitions {
			call.Add("%d:%d", partition.ID, partition.Leader)
		}
	case "add-partitions":
		Check(admin.CreatePartitions(name, int32(call.Int(1)), nil, false))
	case "delete-topic":
		Check(admin.DeleteTopic(name))
	case "describe-config":
		wanted := sarama.ConfigResource{Type: sarama.TopicResource, Name: name}
		wanted.ConfigNames = call.Args[1:]
		call.Add("%s", Must(admin.DescribeConfig(wanted))[0].Value)
	case "alter-config":
		edits := map[string]sarama.IncrementalAlterConfigsEntry{call.Args[1]: {Value: &call.Args[2]}}
		Check(admin.IncrementalAlterConfig(sarama.TopicResource, name, edits, false))
	case "delete-records":
		Check(admin.DeleteRecords(name, map[int32]int64{int32(call.Int(1)): call.Int(2)}))
	case "describe-group":
		group := Must(admin.DescribeConsumerGroups([]string{name}))[0]
		call.Add("%s %d", group.State, len(group.Members))
	case "group-offsets":
		for _, partitions := range Must(admin.ListConsumerGroupOffsets(name, nil)).Groups[0].Blocks {
			for index, committed := range partitions {
				call.Add("%d:%d", index, committed.Offset)
			}
		}
	case "delete-group":
		Check(admin.DeleteConsumerGroup(name))
	case "describe-transaction":
		described := Must(admin.(sarama.TransactionClusterAdmin).DescribeTransactions(call.Args))
		call.Add("%s", described[name].TransactionState)
	default:
		panic("unknown command " + command)
	}
}
