// kafka-go behind the commands of ../../README.md.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"time"

	. "clients/contract"

	"github.com/segmentio/kafka-go"
)

var (
	bootstrap = strings.Split(os.Args[1], ",")
	ctx       = context.Background()
	writer    *kafka.Writer
	reader    *kafka.Reader
)

func main() {
	Serve("github.com/segmentio/kafka-go", run)
}

func run(command string, call *Call) {
	switch command {
	case "producer":
		openWriter(call.Args[0])
	case "send":
		send(call)
	case "consumer":
		openReader(call.Args[0], call.Args[1])
	case "poll":
		poll(call)
	case "commit-offset":
		last := kafka.Message{Topic: call.Args[0], Partition: int(call.Int(1)), Offset: call.Int(2) - 1}
		Check(reader.CommitMessages(ctx, last))
	case "close":
		if reader != nil {
			reader.Close()
		}
		if writer != nil {
			writer.Close()
		}
		writer, reader = nil, nil
	default:
		// A transport of its own, as each answers from the metadata that it has cached.
		transport := &kafka.Transport{}
		defer transport.CloseIdleConnections()
		administer(&kafka.Client{Addr: kafka.TCP(bootstrap...), Transport: transport}, command, call)
	}
}

// placement goes with a message: the partition that it is for, and then the offset that it got.
type placement struct {
	partition int
	offset    int64
}

func openWriter(codec string) {
	writer = &kafka.Writer{
		Addr:         kafka.TCP(bootstrap...),
		Transport:    &kafka.Transport{},
		RequiredAcks: kafka.RequireAll,
		BatchTimeout: 10 * time.Millisecond,
		MaxAttempts:  300,
		ErrorLogger:  log.Default(),
		Balancer: kafka.BalancerFunc(func(message kafka.Message, _ ...int) int {
			return message.WriterData.(*placement).partition
		}),
		Completion: func(messages []kafka.Message, _ error) {
			for _, message := range messages {
				message.WriterData.(*placement).offset = message.Offset
			}
		},
	}
	Check(writer.Compression.UnmarshalText([]byte(codec)))
}

func send(call *Call) {
	var messages []kafka.Message
	for _, pair := range call.Args[2:] {
		key, value, _ := strings.Cut(pair, ":")
		messages = append(messages, kafka.Message{
			Topic:      call.Args[0],
			Key:        []byte(key),
			Value:      []byte(value),
			Headers:    []kafka.Header{{Key: "from", Value: []byte("test")}},
			WriterData: &placement{partition: int(call.Int(1))},
		})
	}
	Check(writer.WriteMessages(ctx, messages...))
	for _, message := range messages {
		call.Add("%d", message.WriterData.(*placement).offset)
	}
}

func openReader(topic, group string) {
	reader = kafka.NewReader(kafka.ReaderConfig{
		Brokers:           bootstrap,
		Topic:             topic,
		GroupID:           group,
		MaxWait:           200 * time.Millisecond,
		HeartbeatInterval: 200 * time.Millisecond,
		JoinGroupBackoff:  200 * time.Millisecond,
		MaxAttempts:       300,
		ErrorLogger:       log.Default(),
	})
}

func poll(call *Call) {
	moment, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	for {
		message, err := reader.FetchMessage(moment)
		if errors.Is(err, context.DeadlineExceeded) {
			return
		}
		Check(err)
		call.Add("%d:%d:%s:%s", message.Partition, message.Offset, message.Key, message.Value)
	}
}

func administer(client *kafka.Client, command string, call *Call) {
	if command == "list-groups" {
		listed := Must(client.ListGroups(ctx, &kafka.ListGroupsRequest{}))
		Check(listed.Error)
		for _, group := range listed.Groups {
			call.Add("%s", group.GroupID)
		}
		return
	}
	name := call.Args[0]
	names := []string{name}
	switch command {
	case "create-topic":
		topic := kafka.TopicConfig{Topic: name, NumPartitions: int(call.Int(1)), ReplicationFactor: 3}
		topic.ConfigEntries = []kafka.ConfigEntry{{ConfigName: call.Args[2], ConfigValue: call.Args[3]}}
		request := &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{topic}}
		Check(Must(client.CreateTopics(ctx, request)).Errors[name])
	case "describe-topic":
		described := Must(client.Metadata(ctx, &kafka.MetadataRequest{Topics: names}))
		for _, partition := range described.Topics[0].Partitions {
			call.Add("%d:%d", partition.ID, partition.Leader.ID)
		}
	case "add-partitions":
		topics := []kafka.TopicPartitionsConfig{{Name: name, Count: int32(call.Int(1))}}
		request := &kafka.CreatePartitionsRequest{Topics: topics}
		Check(Must(client.CreatePartitions(ctx, request)).Errors[name])
	case "delete-topic":
		Check(Must(client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: names})).Errors[name])
	case "describe-config":
		request := &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
			{ResourceType: kafka.ResourceTypeTopic, ResourceName: name, ConfigNames: call.Args[1:]},
		}}
		described := Must(client.DescribeConfigs(ctx, request)).Resources[0]
		Check(described.Error)
		call.Add("%s", described.ConfigEntries[0].ConfigValue)
	case "alter-config":
		edits := []kafka.IncrementalAlterConfigsRequestConfig{{Name: call.Args[1], Value: call.Args[2]}}
		request := &kafka.IncrementalAlterConfigsRequest{
			Resources: []kafka.IncrementalAlterConfigsRequestResource{
				{ResourceType: kafka.ResourceTypeTopic, ResourceName: name, Configs: edits},
			},
		}
		Check(Must(client.IncrementalAlterConfigs(ctx, request)).Resources[0].Error)
	case "describe-group":
		group := Must(client.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: names})).Groups[0]
		Check(group.Error)
		call.Add("%s %d", group.GroupState, len(group.Members))
	case "group-offsets":
		fetched := Must(client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: name}))
		Check(fetched.Error)
		for _, partitions := range fetched.Topics {
			for _, partition := range partitions {
				call.Add("%d:%d", partition.Partition, partition.CommittedOffset)
			}
		}
	case "delete-group":
		Check(Must(client.DeleteGroups(ctx, &kafka.DeleteGroupsRequest{GroupIDs: names})).Errors[name])
	default:
		panic("unknown command " + command)
	}
}
